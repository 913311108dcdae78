/** The plugin's connection to the API server. */
@NullMarked
package dev.gpunode.cli.cluster;

import org.jspecify.annotations.NullMarked;
