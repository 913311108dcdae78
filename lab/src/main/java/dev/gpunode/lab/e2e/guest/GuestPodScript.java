package dev.gpunode.lab.e2e.guest;

/**
 * What a pod does in the guest, in place of its image.
 *
 * @param script runs as root, in the guest's own namespaces and the pod's cgroup. It gets SIGTERM when the pod is
 *     deleted, and SIGKILL when the grace period is over
 * @param readiness a shell command that succeeds while the pod is ready
 * @param check an init container that must succeed before the script starts, or empty. Its output is its termination message
 */
public record GuestPodScript(String script, String readiness, String check) {
    public GuestPodScript(String script, String readiness) {
        this(script, readiness, "");
    }

    static final GuestPodScript IDLE = new GuestPodScript("exec sleep 999999", "true");
}
