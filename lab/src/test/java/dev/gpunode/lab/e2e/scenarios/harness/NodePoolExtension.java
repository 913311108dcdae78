package dev.gpunode.lab.e2e.scenarios.harness;

import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/** Gives each test a {@link NodePool}. The lab starts with the first, and its logs stay in {@code target/scenarios}. */
final class NodePoolExtension implements ParameterResolver, AfterEachCallback {
    private static final ExtensionContext.Namespace STORE = ExtensionContext.Namespace.create(NodePoolExtension.class);

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == NodePool.class;
    }

    @Override
    public NodePool resolveParameter(ParameterContext parameter, ExtensionContext context) {
        var lab = context.getRoot()
                .getStore(STORE)
                .getOrComputeIfAbsent(
                        Lab.class,
                        key -> Lab.start(
                                Path.of("target", "scenarios"),
                                LabOptions.of(NodePool.dist())
                                        .withOperatorArguments("--image-registry", NodeStack.REGISTRY)),
                        Lab.class);
        var pool = new NodePool(lab);
        context.getStore(STORE).put(NodePool.class, pool);
        return pool;
    }

    @Override
    public void afterEach(ExtensionContext context) {
        var pool = context.getStore(STORE).remove(NodePool.class, NodePool.class);
        if (pool == null) {
            return;
        }
        try {
            if (context.getExecutionException().isPresent()) {
                System.err.println("==== " + context.getDisplayName() + " failed\n" + pool.describe());
            }
        } finally {
            pool.remove();
        }
    }
}
