package dev.gpunode.api.skew;

/** A resource that a later release may have written. It carries the fields that this release does not know. */
public interface HasUnknownFields {
    UnknownFields unknowns();

    void keep(UnknownFields unknowns);
}
