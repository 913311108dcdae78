package dev.gpunode.lab.simulator.host;

import dev.gpunode.lab.simulator.host.Mig.Result;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The command lines of {@code nvidia-smi}. Like the real one, it prints its errors on standard output. */
final class NvidiaSmi {
    private static final Pattern QUERY = Pattern.compile(SmiQuery.OPTION + "(\\S+) --format=csv,noheader(,nounits)?");
    private static final Pattern CREATE = Pattern.compile("mig -cgi ([0-9]{1,2}):([0-9])( -C)?");
    private static final Pattern ON_INSTANCE = Pattern.compile("mig (-cci|-dci|-dgi) -gi ([0-9]{1,2})");
    private static final Outcome USAGE =
            Outcome.printed(2, "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.");

    private final Kernel kernel;
    private final Mig mig;
    private final List<Device> gpus;

    NvidiaSmi(Kernel kernel) {
        this.kernel = kernel;
        mig = new Mig(kernel);
        gpus = kernel.bus.on(PciDriver.Kind.NVIDIA).stream()
                .filter(Device::accepting)
                .sorted(Comparator.comparing(Device::address))
                .toList();
    }

    Outcome run(List<String> arguments) {
        if (arguments.equals(List.of(SmiQuery.HELP))) {
            return new SmiQuery(kernel, gpus).help();
        }
        if (!kernel.modules.isLoaded(KernelModule.NVIDIA)) {
            return Outcome.printed(9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.");
        }
        if (arguments.equals(List.of("-L"))) {
            return gpus.isEmpty() ? Outcome.printed(6, "No devices found.") : SmiTables.devices(gpus);
        }
        int option = arguments.indexOf("-i");
        if (option < 0) {
            return runOnAll(String.join(" ", arguments));
        }
        if (option == arguments.size() - 1) {
            return USAGE;
        }
        var rest = new ArrayList<>(arguments);
        var addresses = Stream.of(
                        rest.remove(option + 1).toLowerCase(Locale.ROOT).split(",", -1))
                .map(address -> address.replaceFirst("^0000(?=\\p{XDigit}{4}:)", ""))
                .toList();
        rest.remove(option);
        var chosen =
                gpus.stream().filter(gpu -> addresses.contains(gpu.address())).toList();
        if (chosen.size() < addresses.size()) {
            return Outcome.printed(6, "No devices were found");
        }
        if (rest.equals(List.of("-r"))) {
            return reset(chosen);
        }
        var query = QUERY.matcher(String.join(" ", rest));
        if (query.matches()) {
            return new SmiQuery(kernel, gpus).answer(query.group(1), chosen);
        }
        return chosen.size() == 1 ? run(chosen.get(0), String.join(" ", rest)) : USAGE;
    }

    /** Without {@code -i}, a command applies to every GPU. A GPU that is off the bus fails a query, which still lists the others. */
    private Outcome runOnAll(String command) {
        var query = QUERY.matcher(command);
        if (!query.matches()) {
            return command.equals("-r") ? reset(gpus) : USAGE;
        }
        var answer = new SmiQuery(kernel, gpus).answer(query.group(1), gpus);
        var lost = kernel.bus.on(PciDriver.Kind.NVIDIA).stream()
                .filter(gpu -> gpu.fallenOff)
                .map(gpu -> "Unable to determine the device handle for GPU%d: %s: Unknown Error"
                        .formatted(gpu.minor, gpu.address()))
                .toList();
        if (answer.status() == 0 && !lost.isEmpty()) {
            return Outcome.printed(
                    255, Stream.concat(lost.stream(), answer.details().stream()).toList());
        }
        return gpus.isEmpty() ? Outcome.printed(6, "No devices were found") : answer;
    }

    private Outcome run(Device gpu, String command) {
        return switch (command) {
            case "-mig 1", "-mig 0" -> setMode(gpu, command.endsWith("1"));
            case "-pm 0", "-pm 1" -> setPersistence(gpu, command.endsWith("1"));
            case "nvlink -s" -> SmiTables.links(gpus.indexOf(gpu), gpu, kernel.hardware.hasNvLink());
            case "vgpu -s -v" ->
                kernel.modules.isLoaded(KernelModule.VGPU_VFIO)
                        ? SmiTables.vgpuTypes(gpu)
                        : Outcome.printed(3, "Not supported on the device(s)");
            default -> command.startsWith("mig ") ? instances(gpu, command) : USAGE;
        };
    }

    private Outcome instances(Device gpu, String command) {
        if (!gpu.migOn) {
            return Outcome.printed(6, "No MIG-enabled devices found.");
        }
        var create = CREATE.matcher(command);
        if (create.matches()) {
            return create(
                    gpu, Integer.parseInt(create.group(1)), Integer.parseInt(create.group(2)), create.group(3) != null);
        }
        var change = ON_INSTANCE.matcher(command);
        if (change.matches()) {
            return gpu.instances.stream()
                    .filter(instance -> instance.id() == Integer.parseInt(change.group(2)))
                    .findFirst()
                    .map(instance -> change(gpu, change.group(1), instance))
                    .orElse(refusal(Result.NOT_FOUND, "No GPU instances found"));
        }
        int index = gpus.indexOf(gpu);
        return switch (command) {
            case "mig -lgip" -> SmiTables.profiles(index, gpu);
            case "mig -lgipp" -> SmiTables.placements(index, gpu);
            case "mig -lgi" -> SmiTables.gpuInstances(index, gpu);
            case "mig -lci" -> SmiTables.computeInstances(index, gpu);
            default -> USAGE;
        };
    }

    private Outcome setMode(Device gpu, boolean on) {
        var verb = on ? "enable" : "disable";
        var result = attempt(() -> mig.setMode(gpu, on));
        if (result != Result.DONE) {
            return refusal(result, "Unable to %s MIG Mode for GPU %s".formatted(verb, SmiTables.address(gpu)));
        }
        if (mig.pendingMode(gpu) != gpu.migOn) {
            return Outcome.printed(
                    0,
                    List.of(
                            "Warning: MIG mode is in pending %s state for GPU %s:%s"
                                    .formatted(verb, SmiTables.address(gpu), Result.IN_USE.text),
                            "Reboot the system or try nvidia-smi --gpu-reset to make MIG mode effective on GPU "
                                    + SmiTables.address(gpu),
                            "All done."));
        }
        return Outcome.printed(
                0, List.of(SmiQuery.mode(on) + " MIG Mode for GPU " + SmiTables.address(gpu), "All done."));
    }

    private Outcome reset(List<Device> chosen) {
        var result = attempt(() -> mig.reset(chosen));
        var name = "GPU "
                + String.join(", ", chosen.stream().map(SmiTables::address).toList());
        return result == Result.DONE
                ? Outcome.printed(0, List.of(name + " was successfully reset.", "All done."))
                : Outcome.printed(
                        result == Result.IN_USE ? 255 : result.status,
                        List.of("The following GPUs could not be reset:", "  " + name + ": " + result.text));
    }

    private Outcome setPersistence(Device gpu, boolean on) {
        kernel.processes.setPersistent(gpu, on);
        return Outcome.printed(
                0,
                List.of(SmiQuery.mode(on) + " persistence mode for GPU " + SmiTables.address(gpu) + ".", "All done."));
    }

    private Outcome create(Device gpu, int profileId, int start, boolean withCompute) {
        var failure =
                "Unable to create a GPU instance on GPU %2d using profile %d".formatted(gpus.indexOf(gpu), profileId);
        var profile = Mig.profiles(gpu).stream()
                .filter(each -> each.id() == profileId)
                .findFirst();
        if (profile.isEmpty()) {
            return refusal(Result.NOT_SUPPORTED, failure);
        }
        var instance = new GpuInstance(profile.get(), start);
        var result = attempt(() -> Mig.create(gpu, instance));
        if (result != Result.DONE) {
            return refusal(result, failure);
        }
        var lines = new ArrayList<String>();
        lines.add("Successfully created GPU instance ID %2d on GPU %2d using profile MIG %s (ID %2d)"
                .formatted(instance.id(), gpus.indexOf(gpu), instance.profile.name(), profileId));
        if (withCompute) {
            lines.addAll(change(gpu, "-cci", instance).details());
        }
        return Outcome.printed(0, lines);
    }

    private Outcome change(Device gpu, String option, GpuInstance instance) {
        var place = "GPU %2d GPU instance ID %2d".formatted(gpus.indexOf(gpu), instance.id());
        return switch (option) {
            case "-cci" ->
                report("create", "created", "compute instance ID  0 on " + place, () -> Mig.createCompute(instance));
            case "-dci" ->
                report(
                        "destroy",
                        "destroyed",
                        "compute instance ID  0 from " + place,
                        () -> mig.destroyCompute(gpu, instance));
            default ->
                report(
                        "destroy",
                        "destroyed",
                        "GPU instance ID %2d from GPU %2d".formatted(instance.id(), gpus.indexOf(gpu)),
                        () -> Mig.destroy(gpu, instance));
        };
    }

    private Outcome report(String verb, String done, String subject, Supplier<Result> change) {
        var result = attempt(change);
        return result == Result.DONE
                ? Outcome.printed(0, "Successfully " + done + " " + subject)
                : refusal(result, "Unable to " + verb + " " + subject);
    }

    private Result attempt(Supplier<Result> change) {
        return kernel.machine.smiLies() ? Result.DONE : change.get();
    }

    private static Outcome refusal(Result result, String what) {
        return Outcome.printed(result.status, what + ": " + result.text);
    }
}
