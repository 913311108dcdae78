package dev.gpunode.core.operand;

import java.util.List;
import java.util.stream.Stream;

/** The files on the host that a driver image needs to download kernel headers, as in GPU Operator's SubscriptionPathMap. */
public enum Subscription {
    ENTITLEMENT("rhel.*", "/etc/pki/entitlement", "/run/secrets/etc-pki-entitlement"),
    RHSM("rhel.*", "/etc/rhsm", "/run/secrets/rhsm"),
    REDHAT_REPO("rhel.*", "/etc/yum.repos.d/redhat.repo", "/run/secrets/redhat.repo"),
    ZYPP_CREDENTIALS("(sles|sl-micro).*", "/etc/zypp/credentials.d", "/etc/zypp/credentials.d"),
    SUSE_CONNECT("(sles|sl-micro).*", "/etc/SUSEConnect", "/etc/SUSEConnect");

    /** The driver's parameter that lists the files which a host has, separated by spaces. */
    static final String PARAMETER = "subscriptionFiles";

    private final String systems;
    private final String hostPath;
    private final String mountPath;

    Subscription(String systems, String hostPath, String mountPath) {
        this.systems = systems;
        this.hostPath = hostPath;
        this.mountPath = mountPath;
    }

    /** Returns the paths on a host with the given OS, which is spelled as in the tags of driver images. */
    public static List<String> filesOf(String os) {
        var files = Stream.of(values()).filter(file -> os.matches(file.systems));
        return files.map(Subscription::hostPath).toList();
    }

    /** Returns the files that are mounted into the operand's container. */
    public static List<Subscription> mountedBy(Operand operand) {
        var paths = List.of(operand.parameters().getOrDefault(PARAMETER, "").split(" "));
        return Stream.of(values()).filter(file -> paths.contains(file.hostPath)).toList();
    }

    public String hostPath() {
        return hostPath;
    }

    /** Returns the path at which the driver image expects the file. */
    public String mountPath() {
        return mountPath;
    }
}
