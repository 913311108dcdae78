/** A real Linux kernel under QEMU, with an IOMMU and devices that pass for NVIDIA cards. */
@NullMarked
package dev.gpunode.lab.e2e.guest;

import org.jspecify.annotations.NullMarked;
