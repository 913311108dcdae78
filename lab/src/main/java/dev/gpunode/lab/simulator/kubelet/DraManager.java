package dev.gpunode.lab.simulator.kubelet;

import dev.gpunode.lab.simulator.host.Allocatable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The kubelet's side of DRA for NVIDIA's driver: the registered plugin, its ResourceSlice, and the claims of the pods. Source: pkg/kubelet/cm/dra
 * in Kubernetes 1.34. Not thread-safe.
 */
public final class DraManager {
    /** The time that a plugin has to come back before the kubelet deletes its ResourceSlices. */
    private static final long WIPING_DELAY_MILLIS = 30_000;

    /** An allocated ResourceClaim, with the names of its devices of this driver. */
    public record Claim(String uid, List<String> devices) {}

    /** The kubelet plugin of the driver. */
    public interface Plugin {
        /**
         * Returns the device as a container would get it, or empty if the container would get no usable device.
         *
         * @throws Program.Crash with the error, if the plugin refuses the device
         */
        Optional<Allocatable> prepare(String device);
    }

    private final Map<String, List<Claim>> claimsByPod = new TreeMap<>();
    private final Map<Claim, List<Allocatable>> prepared = new HashMap<>();
    private final Set<String> abandoned = new TreeSet<>();
    private @Nullable Plugin plugin;
    private @Nullable List<DraDevice> slice;
    private BooleanSupplier isWipeDue = () -> false;

    public void register(Plugin started) {
        plugin = started;
        isWipeDue = () -> false;
        abandoned.removeIf(this::unprepare);
    }

    public void unregister(Plugin stopped, KubeletClock clock) {
        if (stopped.equals(plugin)) {
            plugin = null;
            long due = clock.millis() + WIPING_DELAY_MILLIS;
            isWipeDue = () -> clock.millis() >= due;
            clock.syncAfter(WIPING_DELAY_MILLIS);
        }
    }

    public boolean hasPlugin() {
        return plugin != null;
    }

    /** The plugin writes its slice itself, and leaves it behind when it stops. */
    public void publish(List<DraDevice> devices) {
        slice = List.copyOf(devices);
    }

    /** The devices of the node's ResourceSlice, or empty if it has none. */
    public Optional<List<DraDevice>> published() {
        if (isWipeDue.getAsBoolean()) {
            slice = null;
            isWipeDue = () -> false;
        }
        return Optional.ofNullable(slice);
    }

    /** A kubelet that starts deletes the node's slices. It remembers which pod has which claim, and prepares each again. */
    public void restart() {
        plugin = null;
        slice = null;
        prepared.clear();
    }

    /** Returns why the pod cannot start yet. Claims that are prepared already need no plugin. */
    public Optional<String> prepare(String podUid, List<Claim> claims) {
        var current = plugin;
        var missing =
                claims.stream().filter(claim -> !prepared.containsKey(claim)).toList();
        if (current == null && !missing.isEmpty()) {
            return Optional.of("DRA driver " + DraDevice.DRIVER + " is not registered");
        }
        claimsByPod.put(podUid, claims);
        try {
            for (var claim : missing) {
                prepared.put(claim, prepare(Objects.requireNonNull(current), claim));
            }
            return Optional.empty();
        } catch (Program.Crash refusal) {
            return Optional.of(String.valueOf(refusal.getMessage()));
        }
    }

    /** The devices that the pod's containers get. */
    public List<Allocatable> devicesOf(String podUid) {
        return claimsByPod.getOrDefault(podUid, List.of()).stream()
                .flatMap(claim -> prepared.getOrDefault(claim, List.of()).stream())
                .toList();
    }

    /** Whether the kubelet keeps a claim of this driver for the pod. */
    public boolean hasClaim(String podUid) {
        return !claimsByPod.getOrDefault(podUid, List.of()).isEmpty();
    }

    /** Returns false if the pod is the last user of a claim and no plugin runs. The pod then cannot finish terminating. */
    public boolean unprepare(String podUid) {
        var last = claimsByPod.getOrDefault(podUid, List.of()).stream()
                .filter(claim -> claimsByPod.values().stream()
                                .filter(claims -> claims.contains(claim))
                                .count()
                        == 1)
                .toList();
        if (plugin == null && !last.isEmpty()) {
            return false;
        }
        last.forEach(prepared::remove);
        claimsByPod.remove(podUid);
        return true;
    }

    /** For a pod that is gone from the API server. Its claims are released as soon as a plugin runs. */
    public void abandon(String podUid) {
        if (!unprepare(podUid)) {
            abandoned.add(podUid);
        }
    }

    /** Source: validateNoOverlappingPreparedDevices in the driver's device_state.go. */
    private List<Allocatable> prepare(Plugin current, Claim claim) {
        for (var other : prepared.keySet()) {
            for (var device : claim.devices) {
                if (other.devices.contains(device)) {
                    throw new Program.Crash(
                            "requested device " + device + " is already allocated to different claim " + other.uid);
                }
            }
        }
        return claim.devices.stream()
                .flatMap(device -> current.prepare(device).stream())
                .toList();
    }
}
