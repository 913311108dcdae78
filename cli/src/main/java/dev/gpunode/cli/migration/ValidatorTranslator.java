package dev.gpunode.cli.migration;

import java.util.stream.Stream;

/** Translates the CUDA workload of GPU Operator's validator into a policy's validation. */
record ValidatorTranslator(ImportContext context) {
    /** Until 25.3, the validator had an image of its own. Later releases use the operator's. */
    private static final String OWN_IMAGE = "gpu-operator-validator";

    private static final String RELEASES_WITH_OWN_IMAGE = "v?(1|2[2-4]|25\\.3)\\..*";
    private static final String LAST_OWN_VERSION = "v25.3.4";
    private static final String OPERATOR_VERSION = "v26.7.0";

    void translate(SpecBuilder spec) {
        var settings = context.settings();
        var setting = Stream.of("validator.cuda.env", "validator.plugin.env")
                .filter(env ->
                        settings.variable(env, "WITH_WORKLOAD").orElse("").matches("(?i)true|1"))
                .findFirst();
        if (setting.isEmpty() || context.options().beside()) {
            return;
        }
        boolean own = settings.text("validator.image")
                .map(name -> name.contains(OWN_IMAGE))
                .orElse(settings.text("validator.version").orElse("").matches(RELEASES_WITH_OWN_IMAGE));
        var repository = own ? "nvcr.io/nvidia/cloud-native" : "nvcr.io/nvidia";
        var defaultImage = own ? OWN_IMAGE : "gpu-operator";
        var image = ImageSettings.read(settings, "validator", repository, defaultImage, false);
        var version = image.version().orElse(own ? LAST_OWN_VERSION : OPERATOR_VERSION);
        var name = image.name().orElse(repository + "/" + defaultImage);
        var workload = HelmValues.none().put("image", name + (version.startsWith("sha256:") ? "@" : ":") + version);
        workload.putArray("command").add("vectorAdd");
        if (!spec.set("validation", workload, setting.get())) {
            return;
        }
        if (image.version().isEmpty()) {
            context.notes()
                    .check(
                            "validator.version",
                            "It is not set, so validation.image has the tag " + version
                                    + ". With an older driver, use your chart's version.");
        }
        var secrets = ImageSettings.pullSecrets(settings, "validator");
        if (!secrets.isEmpty() && spec.set("validation.imagePullSecrets", secrets, "validator.imagePullSecrets")) {
            context.needsCopy("these Secrets", "validator.imagePullSecrets");
        }
    }
}
