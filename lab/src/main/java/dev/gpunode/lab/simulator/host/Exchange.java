package dev.gpunode.lab.simulator.host;

import java.util.Optional;

/** A request and its result, which is empty while the request is delayed or blocked. */
public record Exchange(Request request, Optional<Errno> result) {
    public boolean pending() {
        return result.isEmpty();
    }
}
