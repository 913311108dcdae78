package dev.gpunode.lab.simulator.host;

/** Runs before a request has any effect, on a thread of its own. It may block, and may call the host. */
@FunctionalInterface
public interface RequestHook {
    /** The number counts the host's requests from 1. */
    void before(int number, Request request) throws InterruptedException;
}
