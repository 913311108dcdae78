package dev.gpunode.lab.simulator.host;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** The cards that can be partitioned. A real card has more vGPU types and more virtual functions. */
public enum CardModel {
    /** It has no SR-IOV, so the GPU itself is the parent of its mediated devices. */
    T4(0x1eb8, "Tesla T4", "TU104GL_TESLA_T4"),
    L40(0x26b5, "NVIDIA L40", "AD102GL_L40"),
    /** It has as many virtual functions as a real one. */
    L40S(0x26b9, "NVIDIA L40S", "AD102GL_L40S"),
    /** Its MIG mode changes at a reset, and persists across a reboot. */
    A100(0x20f1, "NVIDIA A100-PCIE-40GB", "GA100_A100_PCIE_40GB"),
    /** Its MIG mode changes at once, and lasts as long as the driver has the GPU. */
    H100(0x2330, "NVIDIA H100 80GB HBM3", "GH100_H100_SXM5_80GB"),
    /** As the H100, but several vGPUs can share one MIG instance, and a type's name does not tell its profile. */
    RTX_PRO_6000(
            0x2bb5, "NVIDIA RTX PRO 6000 Blackwell Server Edition", "GB202GL_RTX_PRO_6000_BLACKWELL_SERVER_EDITION");

    private static final int VIRTUAL_FUNCTIONS = 8;
    private static final List<MigProfile> A100_PROFILES = MigProfile.family(5);
    private static final List<MigProfile> H100_PROFILES = MigProfile.family(10);
    private static final List<VgpuType> T4_TYPES = List.of(
            VgpuType.timeSliced(232, "GRID T4-4Q", 4, 4),
            VgpuType.timeSliced(233, "GRID T4-8Q", 8, 2),
            VgpuType.timeSliced(227, "GRID T4-4A", 4, 4));
    private static final List<VgpuType> L40_TYPES = List.of(
            VgpuType.timeSliced(1178, "NVIDIA L40-8Q", 8, 6), VgpuType.timeSliced(1181, "NVIDIA L40-24Q", 24, 2));
    private static final List<VgpuType> A100_TYPES = List.of(
            VgpuType.timeSliced(471, "GRID A100-10C", 10, 4),
            VgpuType.backed(474, "GRID A100-1-5C", 5, A100_PROFILES, "1g.5gb"),
            VgpuType.backed(475, "GRID A100-2-10C", 10, A100_PROFILES, "2g.10gb"),
            VgpuType.backed(476, "GRID A100-3-20C", 20, A100_PROFILES, "3g.20gb"));
    private static final List<VgpuType> H100_TYPES = List.of(
            VgpuType.timeSliced(1140, "NVIDIA H100XM-20C", 20, 4),
            VgpuType.backed(1130, "NVIDIA H100XM-1-10C", 10, H100_PROFILES, "1g.10gb"),
            VgpuType.backed(1132, "NVIDIA H100XM-2-20C", 20, H100_PROFILES, "2g.20gb"),
            VgpuType.backed(1133, "NVIDIA H100XM-3-40C", 40, H100_PROFILES, "3g.40gb"));
    private static final List<MigProfile> RTX_PROFILES = MigProfile.rtxPro6000();

    /** Source: the notes on {@code vgpu -s -v} in bigstack-oss/cubecos, config_gpu.cpp. The id of DC-1-12Q is made up. */
    private static final List<VgpuType> RTX_TYPES = List.of(
            VgpuType.timeSliced(0x604, "NVIDIA RTX Pro 6000 Blackwell DC-48Q", 48, 2),
            VgpuType.backed(0x616, "NVIDIA RTX Pro 6000 Blackwell DC-1-12Q", 12, RTX_PROFILES, "1g.24gb+gfx"),
            VgpuType.backed(0x619, "NVIDIA RTX Pro 6000 Blackwell DC-1-24Q", 24, RTX_PROFILES, "1g.24gb+gfx"));

    final int deviceId;
    final String product;

    /** Its name in {@code pci.ids}, as the sandbox device plugin spells it. */
    final String pciName;

    CardModel(int deviceId, String product, String pciName) {
        this.deviceId = deviceId;
        this.product = product;
        this.pciName = pciName;
    }

    static Optional<CardModel> of(PciFunction function) {
        return Arrays.stream(values())
                .filter(model -> function.isGpu() && model.deviceId == function.device())
                .findFirst();
    }

    int virtualFunctions() {
        return this == T4 ? 0 : this == L40S ? 32 : VIRTUAL_FUNCTIONS;
    }

    List<MigProfile> profiles() {
        return switch (this) {
            case T4, L40, L40S -> List.of();
            case A100 -> A100_PROFILES;
            case H100 -> H100_PROFILES;
            case RTX_PRO_6000 -> RTX_PROFILES;
        };
    }

    List<VgpuType> types() {
        return switch (this) {
            case T4 -> T4_TYPES;
            case L40 -> L40_TYPES;
            case L40S -> List.of(VgpuType.timeSliced(1153, "NVIDIA L40S-24Q", 24, 2));
            case A100 -> A100_TYPES;
            case H100 -> H100_TYPES;
            case RTX_PRO_6000 -> RTX_TYPES;
        };
    }
}
