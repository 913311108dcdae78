package dev.gpunode.core.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** The components of a node. */
final class Components {
    /** This is the order of the steps within a stage, and of the reasons in a report. */
    static final List<Component> ALL = List.of(
            new DeviceFileComponent(),
            new HostServiceComponent(),
            new DriverComponent(),
            new DriverSettingsComponent(),
            new PciBindingComponent(),
            new PartitionComponent(),
            new ResetComponent(),
            new OperandComponent(),
            new NvSwitchComponent(),
            new SharingComponent(),
            new DevicePluginComponent(),
            new DraComponent());

    private Components() {}

    static <T> List<T> collect(Function<Component, List<T>> question) {
        var answers = new ArrayList<T>();
        ALL.forEach(component -> answers.addAll(question.apply(component)));
        return answers;
    }
}
