package dev.gpunode.lab.simulator.host;

import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Kernel} that the shipped agent can run on: a directory that shows its state, and stand-in programs that
 * change it. Thread-safe. When a method or a stand-in returns, the directory already shows its effect.
 */
public final class SimulatedHost implements AutoCloseable {
    private static final String MARKER = ".simulated-host";
    private static final List<String> DIRECTORIES = List.of("root", "tools", "calls", "scratch");

    /** No request outlives the boot in which it was made. */
    private record Boot(Kernel kernel, List<Hang> hangs, List<Hang> queryHangs, CompletableFuture<Outcome> ended) {
        Boot(Machine machine) {
            this(
                    new Kernel(machine, UUID.randomUUID()),
                    new CopyOnWriteArrayList<>(),
                    new CopyOnWriteArrayList<>(),
                    new CompletableFuture<>());
        }

        void end() {
            ended.complete(Outcome.of(Errno.ESHUTDOWN));
        }

        void await(CompletableFuture<?> event) {
            CompletableFuture.anyOf(ended, event).join();
        }
    }

    private final Path dir;
    private final Duration stepDelay;
    private final Machine machine;
    private final TreeWriter writer;
    private final LogFile logFile;
    private final StandIns standIns;
    private final List<Exchange> log = new ArrayList<>();
    private volatile @Nullable RequestHook hook;
    private volatile Duration pullTime = Duration.ZERO;
    private volatile Duration buildTime = Duration.ofMillis(300);
    private Boot boot;

    private SimulatedHost(Path dir, Hardware hardware, Duration stepDelay) throws IOException {
        this.dir = dir;
        this.stepDelay = stepDelay;
        var root = Files.createDirectory(dir.resolve("root"));
        machine = new Machine(hardware);
        boot = new Boot(machine);
        writer = new TreeWriter(root, Files.createDirectory(dir.resolve("scratch")));
        logFile = new LogFile(root);
        refresh();
        standIns = new StandIns(dir.resolve("tools"), new Commands(root, this::request));
    }

    public static SimulatedHost start(Path dir, Preset preset, Duration stepDelay) {
        return start(dir, preset.hardware(), stepDelay);
    }

    /** Boots a new machine in the directory, in place of any that was simulated there before. */
    public static SimulatedHost start(Path dir, Hardware hardware, Duration stepDelay) {
        try {
            var real = Files.createDirectories(dir).toRealPath();
            claim(real);
            return new SimulatedHost(real, hardware, stepDelay);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot start a simulated host in " + dir, e);
        }
    }

    /** The agent's {@code --host-root}. */
    public Path root() {
        return dir.resolve("root");
    }

    /** The directory to put first on the agent's PATH. */
    public Path tools() {
        return dir.resolve("tools");
    }

    public Privileged privileged() {
        return new Privileged(this);
    }

    public synchronized HostSummary show() {
        return boot.kernel().summary(log.size());
    }

    /** Every request so far, oldest first. */
    public synchronized List<Exchange> requests() {
        return List.copyOf(log);
    }

    /** Ends every process and pending writer, empties {@code run/}, and boots again. {@code var/lib} stays. */
    public synchronized void reboot() {
        if (boot.ended().isDone()) {
            throw new IllegalStateException("The simulated host in " + dir + " is closed");
        }
        boot.end();
        boot = new Boot(machine);
        writer.empty("run");
        writer.empty("dev/char");
        refresh();
    }

    /** Unplugs the whole card, and returns at once. A function that is in use is removed when its user closes it. */
    public void detach(String address) {
        change(kernel -> kernel.detach(address));
    }

    public void attach(String address) {
        change(kernel -> kernel.attach(address));
    }

    /**
     * Returns the pid.
     *
     * @throws OpenFailedException if a node is missing, or is a VFIO group that is in use or not viable
     */
    public synchronized int startProcess(HostProcess process) {
        int pid = boot.kernel().startProcess(process);
        refresh();
        return pid;
    }

    /** Does nothing if the process has already ended. */
    public void endProcess(int pid) {
        change(kernel -> kernel.endProcess(pid));
    }

    /** What a GPU process would open now: /dev/nvidiaN for GPUs on nvidia, /dev/vfio/N for GPUs on VFIO. */
    public synchronized List<String> gpuDeviceNodes() {
        return boot.kernel().gpuDeviceNodes();
    }

    /** Writes to a path as the host sees it, such as {@code /sys/bus/pci/rescan}, and blocks if the kernel does. */
    public Errno write(String path, byte[] value) {
        return request(new Request.Write(path, new String(value, StandardCharsets.ISO_8859_1)))
                .errno();
    }

    /** Does what a stand-in does: the request is counted, hooked and delayed, and may block, unless it only reads. */
    public Outcome request(Request request) {
        if (request.onlyReads()) {
            return query(request);
        }
        Boot during;
        int index;
        synchronized (this) {
            during = boot;
            index = log.size();
            log.add(new Exchange(request, Optional.empty()));
        }
        runHook(during, index + 1, request);
        during.await(new CompletableFuture<>().completeOnTimeout(true, stepDelay.toNanos(), TimeUnit.NANOSECONDS));
        during.hangs().forEach(hang -> during.await(hang.admit(request)));
        var answer = submit(during, request);
        during.await(answer);
        return finish(index, answer.getNow(Outcome.of(Errno.ESHUTDOWN)));
    }

    /** Replaces the hook that runs before each request. The hook persists across reboots. */
    public void beforeEachRequest(RequestHook hook) {
        this.hook = hook;
    }

    /** Makes every chosen request hang, until the fault is released or the host reboots. */
    public synchronized Hang hang(Predicate<Request> chosen) {
        var hang = new Hang(chosen);
        boot.hangs().add(hang);
        return hang;
    }

    /** As {@link #hang}, for the queries and listings of {@code nvidia-smi}. */
    public synchronized Hang hangQueries(Predicate<Request> chosen) {
        var hang = new Hang(chosen);
        boot.queryHangs().add(hang);
        return hang;
    }

    /** Logs the Xid, and breaks the GPU until it gets {@linkplain Xid#usualCure the usual cure}. */
    public void xid(String address, int code) {
        xid(address, code, new Xid(address, code).usualCure());
    }

    /** A GPU that gets less than that cure reports the same Xid again. */
    public void xid(String address, int code, Cure cure) {
        change(kernel -> kernel.xid(new Xid(address, code), cure));
    }

    /** See {@link Kernel#service}. */
    public void service(String address) {
        change(kernel -> kernel.service(address));
    }

    /** Adds lines to the kernel log. They break no GPU, and the device plugin does not see them. */
    public void log(List<LogLine> lines) {
        change(kernel -> lines.forEach(kernel.log::add));
    }

    /** Adds a line to the kernel log as it is, without the fields of a record. */
    public void logDamaged(String text) {
        change(kernel -> kernel.log.addDamaged(text));
    }

    /** The address is that of a GPU or of its bridge. */
    public void addPcieErrors(String address, PcieError kind, int count) {
        change(kernel -> kernel.addPcieErrors(address, kind, count));
    }

    public void setLinkWidth(String address, int lanes) {
        change(kernel -> kernel.setLinkWidth(address, lanes));
    }

    /** Sets what the host does when its init is asked for a reboot. The setting persists across reboots. */
    public synchronized void setRebootOutcome(RebootOutcome outcome) {
        machine.setRebootOutcome(outcome);
    }

    /** Present once init has begun to shut the host down. Whoever runs the host's processes ends them, and calls {@link #reboot}. */
    public synchronized Optional<RebootOutcome> shutdown() {
        return boot.kernel().shuttingDown ? Optional.of(machine.rebootOutcome()) : Optional.empty();
    }

    /** Makes the driver's probe of that device fail with EIO, also after reboots. */
    public synchronized void failProbe(String driver, String address) {
        machine.setProbeResult(driver, address, Errno.EIO);
    }

    public synchronized void clearProbeFailure(String driver, String address) {
        machine.setProbeResult(driver, address, Errno.OK);
    }

    /** See {@link Machine#setSmiLies}. */
    public synchronized void setSmiLies(boolean lies) {
        machine.setSmiLies(lies);
    }

    /** See {@link Machine#failSriovManage}. */
    public synchronized void failSriovManage(int times) {
        machine.failSriovManage(times);
    }

    /** See {@link Machine#setFunctionDelay}. It also applies to a container that is already waiting. */
    public synchronized void setFunctionDelay(Duration delay) {
        machine.setFunctionDelay(delay);
    }

    /** How long the kubelet needs for each image that no pod on this host has had before. */
    public void setPullTime(Duration time) {
        pullTime = time;
    }

    public Duration pullTime() {
        return pullTime;
    }

    /** How long a driver container needs to build and load its modules. */
    public void setBuildTime(Duration time) {
        buildTime = time;
    }

    Duration buildTime() {
        return buildTime;
    }

    /** Leaves a loaded module in the state {@code going} until the next reboot. */
    public void stickUnloading(String module) {
        change(kernel -> kernel.stickUnloading(module));
    }

    /** The card stays in sysfs, but its {@code config} reads as all ones until it is re-plugged or the host reboots. */
    public void dropOffBus(String address) {
        change(kernel -> kernel.dropOffBus(address));
    }

    /** From the next boot on, the card is at the new address and a NIC is at the old one. */
    public synchronized void moveCardAtNextBoot(String gpu, String newAddress) {
        machine.replaceHardware(machine.hardware().withCardMoved(gpu, newAddress));
    }

    public synchronized void replaceHardwareAtNextBoot(Hardware hardware) {
        machine.replaceHardware(hardware);
    }

    /** Ends pending writers and blocked readers. The directory stays, for a post-mortem. */
    @Override
    public synchronized void close() {
        if (boot.ended().isDone()) {
            return;
        }
        boot.end();
        try (standIns) {
            writer.close();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot stop the simulated host in " + dir, e);
        }
    }

    private Outcome query(Request request) {
        Boot during;
        synchronized (this) {
            during = boot;
        }
        during.queryHangs().forEach(hang -> during.await(hang.admit(request)));
        return look(kernel -> kernel.submit(request).join());
    }

    /** The hook has a thread of its own, so that a reboot ends the writer however long the hook blocks. */
    private void runHook(Boot during, int number, Request request) {
        var current = hook;
        if (current == null) {
            return;
        }
        var done = new CompletableFuture<Void>();
        var thread = new Thread(() -> {
            try {
                current.before(number, request);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            } finally {
                done.complete(null);
            }
        });
        thread.setDaemon(true);
        thread.start();
        during.await(done);
    }

    private synchronized CompletableFuture<Outcome> submit(Boot during, Request request) {
        if (during.ended().isDone()) {
            return during.ended();
        }
        if (request instanceof Request.RunScript script) {
            return CompletableFuture.completedFuture(HostScript.run(script, root(), during.kernel().mounts));
        }
        var answer = during.kernel().submit(request);
        refresh();
        return answer;
    }

    /** Taking the lock also waits for the directory to show whatever freed a blocked request. */
    private synchronized Outcome finish(int index, Outcome outcome) {
        log.set(index, new Exchange(log.get(index).request(), Optional.of(outcome.errno())));
        return outcome;
    }

    synchronized <T> T look(Function<Kernel, T> question) {
        return question.apply(boot.kernel());
    }

    synchronized <T> T apply(Function<Kernel, T> change) {
        var result = look(change);
        refresh();
        return result;
    }

    synchronized void change(Consumer<Kernel> change) {
        change.accept(boot.kernel());
        refresh();
    }

    private void refresh() {
        if (!boot.ended().isDone()) {
            writer.show(boot.kernel().tree());
            logFile.show(boot.kernel().log);
        }
    }

    /** Removes an earlier simulated host, and nothing else. */
    private static void claim(Path dir) throws IOException {
        boolean ours = Files.exists(dir.resolve(MARKER));
        for (var name : DIRECTORIES) {
            var directory = dir.resolve(name);
            if (ours) {
                Disk.delete(directory);
            } else if (Files.exists(directory, LinkOption.NOFOLLOW_LINKS)) {
                throw new BadInputException(
                        "%s exists and is no part of a simulated host. Choose an empty directory".formatted(directory));
            }
        }
        Files.writeString(dir.resolve(MARKER), "");
    }
}
