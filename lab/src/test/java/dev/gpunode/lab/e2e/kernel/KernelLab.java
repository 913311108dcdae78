package dev.gpunode.lab.e2e.kernel;

import dev.gpunode.lab.e2e.local.Lab;
import dev.gpunode.lab.e2e.local.LabOptions;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives tests the {@link Lab} and a {@link KernelNode}. A JVM starts slowly on an emulated processor, so the tests of a
 * class share one node. A node on which a test has failed is replaced, so that one failure does not fail the rest.
 */
final class KernelLab implements ParameterResolver, AfterEachCallback {
    private static final ExtensionContext.Namespace NAMESPACE = ExtensionContext.Namespace.create(KernelLab.class);

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        var type = parameter.getParameter().getType();
        return type == Lab.class || type == KernelNode.class;
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        var options = LabOptions.of(Path.of(System.getProperty("gpunode.dist")));
        var lab = context.getRoot()
                .getStore(NAMESPACE)
                .getOrComputeIfAbsent(Lab.class, key -> Lab.start(Path.of("target", "kernel"), options), Lab.class);
        return parameter.getParameter().getType() == Lab.class
                ? lab
                : storeOfClass(context).getOrComputeIfAbsent(KernelNode.class, key -> new KernelNode(lab));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        if (context.getExecutionException().isPresent()) {
            try (var node = storeOfClass(context).remove(KernelNode.class, KernelNode.class)) {
                if (node != null) {
                    System.err.println("==== " + context.getDisplayName() + " failed\n" + node.describe());
                }
            }
        }
    }

    private static ExtensionContext.Store storeOfClass(ExtensionContext test) {
        return test.getParent().orElseThrow().getStore(NAMESPACE);
    }
}
