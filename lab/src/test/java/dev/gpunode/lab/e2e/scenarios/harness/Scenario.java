package dev.gpunode.lab.e2e.scenarios.harness;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * Marks a class whose tests take a {@link NodePool}. They run concurrently on one shared lab, so a class that stops the
 * operator or the API server must also be {@code @Isolated}.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@ExtendWith(NodePoolExtension.class)
@Execution(ExecutionMode.CONCURRENT)
public @interface Scenario {}
