package dev.gpunode.lab.e2e.guest;

import java.util.List;
import java.util.Map;

/** The guest's two cards: a 10de:1eb1 GPU and its audio function, in an IOMMU group of their own. */
public enum Card {
    FIRST(1),
    SECOND(2);

    private final int slot;

    Card(int slot) {
        this.slot = slot;
    }

    public String gpu() {
        return "0000:%02x:00.0".formatted(slot);
    }

    public String audio() {
        return "0000:%02x:00.1".formatted(slot);
    }

    String gpuId() {
        return "gpu" + slot;
    }

    String rootPort() {
        return "pcie-root-port,id=port%d,chassis=%d,slot=%d,addr=%d".formatted(slot, slot, slot, slot + 1);
    }

    /**
     * QEMU's properties of each function, in the order to plug them: the guest is told when function 0 arrives. Both
     * are marked multifunction, or they would get separate IOMMU groups.
     */
    List<Map<String, Object>> functions() {
        return List.of(function("ich9-intel-hda", "audio" + slot, "0.1"), function("edu", gpuId(), "0.0"));
    }

    /** Gives the audio function a sound card. QEMU cannot hot-plug it. */
    Map<String, Object> codec() {
        return Map.of("driver", "hda-output", "audiodev", "silence", "bus", "audio" + slot + ".0");
    }

    private Map<String, Object> function(String driver, String id, String address) {
        return Map.of("driver", driver, "id", id, "bus", "port" + slot, "addr", address, "multifunction", true);
    }
}
