package dev.gpunode.lab.e2e.controlplane;

import dev.gpunode.lab.process.Loopback;
import dev.gpunode.lab.programs.ServerPrograms;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The control plane's command lines. Relative paths are in its state directory, the programs' working directory. */
record ServerCommands(ServerPrograms programs, int port, Path auditLog, List<String> featureGates) {
    static final String AUTHORITY = "ca.crt";
    static final String SERVER_CERTIFICATE = "server.crt";
    static final String SERVER_KEY = "server.key";
    static final String TOKEN_PUBLIC_KEY = "tokens.pub";
    static final String TOKEN_KEY = "tokens.key";
    static final String AUDIT_POLICY = "audit-policy.yaml";
    static final String CONTROLLER_MANAGER_KUBECONFIG = "controller-manager.kubeconfig";
    static final String SCHEDULER_KUBECONFIG = "scheduler.kubeconfig";

    /** A Unix socket keeps other users out of etcd. etcd wants its name to look like a host and port. */
    static final String ETCD_SOCKET = "localhost:2379";

    private static final String ETCD_URL = "unix://" + ETCD_SOCKET;
    private static final String ETCD_PEER_URL = "unix://localhost:2380";
    private static final List<String> CONTROLLERS = List.of(
            "daemonset-controller",
            "deployment-controller",
            "disruption-controller",
            "endpoints-controller",
            "garbage-collector-controller",
            "job-controller",
            "namespace-controller",
            "node-lifecycle-controller",
            "pod-garbage-collector-controller",
            "replicaset-controller",
            "resourceclaim-controller",
            "root-ca-certificate-publisher-controller",
            "serviceaccount-controller",
            "statefulset-controller",
            "taint-eviction-controller");

    List<String> etcd() {
        return List.of(
                programs.etcd().toString(),
                "--name=lab",
                "--data-dir=etcd",
                "--listen-client-urls=" + ETCD_URL,
                "--advertise-client-urls=" + ETCD_URL,
                "--listen-peer-urls=" + ETCD_PEER_URL,
                "--initial-advertise-peer-urls=" + ETCD_PEER_URL,
                "--initial-cluster=lab=" + ETCD_PEER_URL,
                "--enable-grpc-gateway=false",
                "--unsafe-no-fsync");
    }

    List<String> apiServer() {
        return withGates(
                programs.apiServer().toString(),
                "--etcd-servers=" + ETCD_URL,
                "--bind-address=" + Loopback.ADDRESS,
                "--advertise-address=" + Loopback.ADDRESS,
                "--secure-port=" + port,
                // An endpoint may not be a loopback address.
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=" + SERVER_CERTIFICATE,
                "--tls-private-key-file=" + SERVER_KEY,
                "--client-ca-file=" + AUTHORITY,
                "--authorization-mode=RBAC",
                // OpenShift enables this plugin, with which setting an owner needs its own permission.
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                "--allow-privileged=true",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=" + TOKEN_PUBLIC_KEY,
                "--service-account-signing-key-file=" + TOKEN_KEY,
                // etcd 3.4 lacks the watch progress reports that streamed lists need.
                "--feature-gates=WatchList=false",
                // DeviceTaintRules are in an alpha version of the API, which a gate alone does not turn on.
                "--runtime-config="
                        + (featureGates.contains("DRADeviceTaints=true") ? "resource.k8s.io/v1alpha3=true" : ""),
                "--enable-priority-and-fairness=false",
                "--profiling=false",
                "--audit-policy-file=" + AUDIT_POLICY,
                "--audit-log-path=" + auditLog,
                // In MiB. The log is read by offset, so it must not be rotated.
                "--audit-log-maxsize=1000000");
    }

    List<String> controllerManager() {
        return withGates(
                programs.controllerManager().toString(),
                "--kubeconfig=" + CONTROLLER_MANAGER_KUBECONFIG,
                "--controllers=" + String.join(",", CONTROLLERS),
                "--root-ca-file=" + AUTHORITY,
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=200",
                "--kube-api-burst=400");
    }

    List<String> scheduler() {
        return withGates(
                programs.scheduler().toString(),
                "--kubeconfig=" + SCHEDULER_KUBECONFIG,
                "--leader-elect=false",
                "--secure-port=0");
    }

    private List<String> withGates(String... command) {
        return Stream.concat(Stream.of(command), featureGates.stream().map(gate -> "--feature-gates=" + gate))
                .toList();
    }
}
