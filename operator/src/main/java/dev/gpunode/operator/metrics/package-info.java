/** gpunode's Prometheus metrics. Each scrape computes them from the cache. */
@NullMarked
package dev.gpunode.operator.metrics;

import org.jspecify.annotations.NullMarked;
