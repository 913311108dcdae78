/** The java-operator-sdk reconcilers and their informers. Start with {@code GpuNodePolicyReconciler}. */
@NullMarked
package dev.gpunode.operator.controllers;

import org.jspecify.annotations.NullMarked;
