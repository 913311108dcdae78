package dev.gpunode.core.operand;

import dev.gpunode.api.policy.DriverSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The files that configure a driver container. The paths are those that the scripts of NVIDIA/gpu-driver-container read. */
final class DriverConfiguration {
    private static final String MODULE_PREFIX = "parametersOf.";
    private static final String LICENSE = "licenseSecret";

    /** The OS of a driver's image decides where its repositories and certificates are. */
    private enum OsFamily {
        RED_HAT(
                "rhel|rhcos|rocky|centos|almalinux|ol|fedora|amzn|azurelinux",
                "/etc/yum.repos.d",
                "/etc/pki/ca-trust/extracted/pem"),
        SUSE("sles|sl-micro", "/etc/zypp/repos.d", "/etc/pki/trust/anchors"),
        DEBIAN("", "/etc/apt/sources.list.d", "/usr/local/share/ca-certificates");

        private final Pattern systems;
        private final String repositories;
        private final String certificates;

        OsFamily(String systems, String repositories, String certificates) {
            this.systems = Pattern.compile("(^|-)(" + systems + ")[0-9][0-9.]*$");
            this.repositories = repositories;
            this.certificates = certificates;
        }

        /** The text is the name of an OS, or a tag that ends with one. */
        static OsFamily of(String text) {
            return RED_HAT.systems.matcher(text).find()
                    ? RED_HAT
                    : SUSE.systems.matcher(text).find() ? SUSE : DEBIAN;
        }
    }

    private DriverConfiguration() {}

    /** A setting that the policy does not have adds no parameter, so it changes no revision. */
    static Map<String, String> parameters(DriverSettings settings, String os) {
        var parameters = new TreeMap<String, String>();
        parameters.putAll(OperandFile.parameter("repositories", settings.repositories()));
        parameters.putAll(OperandFile.parameter("certificates", settings.certificates()));
        if (!parameters.isEmpty()) {
            parameters.put("osFamily", OsFamily.of(os).name());
        }
        if (settings.moduleParameters() != null) {
            settings.moduleParameters().forEach((module, values) -> {
                if (!values.isEmpty()) {
                    parameters.put(MODULE_PREFIX + module, lines(values));
                }
            });
        }
        if (settings.licensing() != null) {
            parameters.put(LICENSE, settings.licensing().secret());
        }
        return parameters;
    }

    static List<OperandFile> files(Operand driver) {
        var family = OsFamily.valueOf(driver.parameters().getOrDefault("osFamily", OsFamily.DEBIAN.name()));
        var files = new ArrayList<>(OperandFile.of(driver, "repositories", family.repositories));
        files.addAll(OperandFile.of(driver, "certificates", family.certificates));
        driver.parameters().forEach((name, value) -> {
            if (name.startsWith(MODULE_PREFIX)) {
                files.add(new OperandFile.Text("/drivers/" + name.substring(MODULE_PREFIX.length()) + ".conf", value));
            } else if (name.equals(LICENSE)) {
                var token = "client_configuration_token.tok";
                files.add(new OperandFile.SecretKey("/drivers/gridd.conf", value, "gridd.conf"));
                files.add(new OperandFile.SecretKey("/drivers/ClientConfigToken/" + token, value, token));
            }
        });
        return files;
    }

    private static String lines(Map<String, String> values) {
        var sorted = new TreeMap<>(values).entrySet().stream();
        return sorted.map(parameter -> parameter.getKey() + "=" + parameter.getValue() + "\n")
                .collect(Collectors.joining());
    }
}
