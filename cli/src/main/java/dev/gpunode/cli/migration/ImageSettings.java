package dev.gpunode.cli.migration;

import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** The image of one section of the settings. A part is empty if the section leaves it to the chart. */
record ImageSettings(Optional<String> name, Optional<String> version) {
    /** The groups are the image's name, its tag and its digest. */
    private static final Pattern REFERENCE = Pattern.compile("(.+?)(?::([^:/@]+))?(?:@(sha256:.*))?");

    private static final String OS_SUFFIX = "-(ubuntu|debian|rhel|rhcos|rocky|centos|ol|sles|amzn)[0-9.]+$";

    /**
     * Reads the keys repository, image and version. The key image alone can also be a whole reference.
     *
     * @param defaultRepository empty if NVIDIA does not publish the image
     * @param builtPerOs the tag of a whole reference ends with an OS, which is not part of the version
     */
    static ImageSettings read(
            GpuOperatorSettings settings,
            String section,
            String defaultRepository,
            String defaultImage,
            boolean builtPerOs) {
        var repository = settings.text(section + ".repository").map(path -> path.replaceFirst("/+$", ""));
        var image = settings.text(section + ".image");
        var version = settings.text(section + ".version");
        var reference = REFERENCE.matcher(image.orElse(""));
        if (repository.isEmpty() && image.orElse("").contains("/") && reference.matches()) {
            var tag = Optional.ofNullable(reference.group(2))
                    .map(found -> builtPerOs ? found.replaceFirst(OS_SUFFIX, "") : found);
            return new ImageSettings(
                    Optional.of(reference.group(1)),
                    version.or(() -> Optional.ofNullable(reference.group(3))).or(() -> tag));
        }
        if (repository.isPresent() || (image.isPresent() && !defaultRepository.isEmpty())) {
            return new ImageSettings(
                    Optional.of(repository.orElse(defaultRepository) + "/" + image.orElse(defaultImage)), version);
        }
        return new ImageSettings(Optional.empty(), version);
    }

    /** A list of pull secrets can have names, or objects with a name. */
    static List<String> pullSecrets(GpuOperatorSettings settings, String section) {
        return settings.list(section + ".imagePullSecrets").stream()
                .map(secret -> (secret.isObject() ? secret.path("name") : secret).asText())
                .toList();
    }
}
