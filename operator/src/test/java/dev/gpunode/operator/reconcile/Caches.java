package dev.gpunode.operator.reconcile;

import dev.gpunode.core.TestNode;

public final class Caches {
    private Caches() {}

    public static FleetCache silent() {
        return new FleetCache(new FleetCache.Triggers() {
            @Override
            public void node(String name) {}

            @Override
            public void policy(String name) {}
        });
    }

    public static void put(FleetCache cache, TestNode... nodes) {
        for (var node : nodes) {
            cache.putPolicy(node.policy.name(), node.policy);
            cache.putNode(node.name, node.member().node());
            cache.putGpuNode(node.name, node.member().gpuNode());
        }
    }
}
