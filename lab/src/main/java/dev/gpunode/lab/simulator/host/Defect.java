package dev.gpunode.lab.simulator.host;

/** What is wrong with a GPU: the Xid that it keeps reporting, and what would end that. */
record Defect(Xid xid, Cure cure) {}
