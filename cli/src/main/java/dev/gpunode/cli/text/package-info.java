/** Formats output: tables, colors, ages, JSON and YAML. */
@NullMarked
package dev.gpunode.cli.text;

import org.jspecify.annotations.NullMarked;
