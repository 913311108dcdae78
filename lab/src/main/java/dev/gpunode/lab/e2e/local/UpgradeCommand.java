package dev.gpunode.lab.e2e.local;

import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "upgrade",
        description = "Moves a lab to this build, as helm upgrade does: the CRDs, the operator, and then the agents.")
public final class UpgradeCommand implements Runnable {
    @Mixin
    private DirOption dir;

    @Override
    public void run() {
        Control.send(
                dir.directory(),
                Control.Action.UPGRADE,
                "",
                Distribution.own().root().toString());
    }
}
