/** PCI addresses and device IDs. */
@NullMarked
package dev.gpunode.api.hardware;

import org.jspecify.annotations.NullMarked;
