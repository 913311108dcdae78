/** A real Linux kernel under QEMU, with an IOMMU and devices that look like NVIDIA cards. */
@NullMarked
package dev.gpunode.lab.e2e.guest;

import org.jspecify.annotations.NullMarked;
