package dev.gpunode.api.skew;

/** A resource that a later release may have written. What this release does not know travels beside its spec and status. */
public interface HasUnknownFields {
    UnknownFields unknowns();

    void keep(UnknownFields unknowns);
}
