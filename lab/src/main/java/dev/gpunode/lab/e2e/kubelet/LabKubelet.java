package dev.gpunode.lab.e2e.kubelet;

import dev.gpunode.lab.process.Supervised;
import dev.gpunode.lab.simulator.host.RebootOutcome;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps one Node registered and alive, and runs every pod that is bound to it. Thread-safe. */
public final class LabKubelet implements AutoCloseable {
    /** The DaemonSet whose pod runs the real agent. */
    public static final String AGENT = "gpunode-agent";

    /** A pod annotation: the devices that the pod holds, as comma-separated paths, {@code gpus} or {@code none}. */
    public static final String OPENS = "lab.gpunode.dev/opens";

    /** A pod annotation: while it is {@code true}, a deleted pod keeps running. */
    public static final String IGNORE_TERMINATION = "lab.gpunode.dev/ignore-termination";

    /** A pod annotation that the kubelet sets: the HOST:PORT on loopback that serves the port of the metrics exporter. */
    public static final String ADDRESS = "lab.gpunode.dev/address";

    /** Node Feature Discovery gives this label to a node with an NVIDIA device. A Node registers with it, unless it is given an empty value. */
    public static final String NFD_LABEL = "feature.node.kubernetes.io/pci-10de.present";

    private static final Logger LOG = LoggerFactory.getLogger(LabKubelet.class);
    private static final Duration SYNC_PERIOD = Duration.ofMillis(50);
    private static final Duration SHUTDOWN_CHECK_PERIOD = Duration.ofSeconds(1);
    private static final Duration HEARTBEAT_PERIOD = Duration.ofSeconds(10);

    private final KubernetesClient client;
    private final String name;
    private final ContainerRuntime runtime;
    private final NodeObject node;
    private final PodRunner runner;
    private final SharedIndexInformer<Pod> pods;
    private final ScheduledExecutorService timer;
    private boolean powered = true;
    private boolean closed;

    private LabKubelet(KubernetesClient client, String name, Map<String, String> labels, ContainerRuntime runtime) {
        this.client = client;
        this.name = name;
        this.runtime = runtime;
        node = new NodeObject(client, runtime, name, labels);
        runner = new PodRunner(client, runtime);
        pods = client.pods().inAnyNamespace().withField("spec.nodeName", name).runnableInformer(0);
        timer = Executors.newSingleThreadScheduledExecutor(task -> {
            var thread = new Thread(task, "kubelet " + name);
            thread.setDaemon(true);
            return thread;
        });
    }

    /** Registers the Node. The caller still owns the client, the host and the agent, and closes them afterwards. */
    public static LabKubelet start(
            KubernetesClient client, String name, Map<String, String> labels, SimulatedHost host, Supervised agent) {
        return start(client, name, labels, new SimulatedRuntime(client, name, host, agent));
    }

    /** Registers the Node of any machine. */
    public static LabKubelet start(
            KubernetesClient client, String name, Map<String, String> labels, ContainerRuntime runtime) {
        var kubelet = new LabKubelet(client, name, labels, runtime);
        try {
            kubelet.pods.run();
            kubelet.node.register();
            kubelet.every(SYNC_PERIOD, kubelet::sync);
            kubelet.every(SHUTDOWN_CHECK_PERIOD, kubelet::followShutdown);
            kubelet.every(HEARTBEAT_PERIOD, kubelet::heartbeat);
            return kubelet;
        } catch (RuntimeException e) {
            kubelet.close();
            throw e;
        }
    }

    /** Syncs now, so that the pods' status shows what has just happened to their processes. */
    public synchronized void sync() {
        if (powered) {
            runner.sync(pods.getStore().list());
            try {
                node.advertise(runtime.capacity(), runtime.resources());
                runtime.publishDevices();
            } catch (KubernetesClientException e) {
                LOG.debug("Cannot advertise the resources of {}, will retry: {}", name, e.getMessage());
            }
        }
    }

    public synchronized boolean hasReadyAgent() {
        sync();
        return powered && runner.hasReadyAgent(pods.getStore().list());
    }

    /** Every process ends, the host boots, and the pods start again. It also brings back a node that is powered off. */
    public synchronized void reboot() {
        requireOpen();
        endEveryProcess();
        runtime.boot();
        powered = true;
        node.register();
        sync();
    }

    /** Ends every process, and stops the kubelet's reports. The Node and its pods are marked not ready at once. */
    public synchronized void powerOff() {
        requireOpen();
        powered = false;
        endEveryProcess();
        node.markUnreachable();
        runner.markUnreachable(boundPods());
    }

    /** Advertises an extended resource, as a device plugin would. */
    public synchronized void setResource(String resource, long amount) {
        requireOpen();
        node.setResource(resource, amount);
    }

    /** Registers the Node again if it has been deleted, with the labels that it started with. */
    public synchronized void register() {
        requireOpen();
        node.register();
    }

    /** Closes the kubelet, then deletes the Node and its pods. */
    public synchronized void leaveCluster() {
        close();
        node.delete();
        boundPods().forEach(runner::deleteNow);
    }

    @Override
    public synchronized void close() {
        closed = true;
        powered = false;
        timer.shutdown();
        pods.close();
        runtime.close();
    }

    /** The processes keep running for a moment after the request for a reboot, as they do during a real shutdown. */
    private synchronized void followShutdown() {
        var outcome = runtime.shutdown().filter(any -> powered);
        if (outcome.equals(Optional.of(RebootOutcome.STAYS_DOWN))) {
            powerOff();
        } else if (outcome.isPresent()) {
            reboot();
        }
    }

    private synchronized void heartbeat() {
        if (powered) {
            node.heartbeat();
        }
    }

    private void endEveryProcess() {
        runtime.powerOff();
        runner.killAll();
    }

    private List<Pod> boundPods() {
        return client.pods()
                .inAnyNamespace()
                .withField("spec.nodeName", name)
                .list()
                .getItems();
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("Node " + name + " has left the lab");
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The task catches its own failures.
    private void every(Duration period, Runnable task) {
        Runnable guarded = () -> {
            try {
                task.run();
            } catch (RuntimeException e) {
                LOG.warn("The kubelet of {} will retry: {}", name, e.toString());
            }
        };
        timer.scheduleWithFixedDelay(guarded, 0, period.toMillis(), TimeUnit.MILLISECONDS);
    }
}
