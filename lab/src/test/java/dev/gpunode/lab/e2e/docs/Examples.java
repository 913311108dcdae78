package dev.gpunode.lab.e2e.docs;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.lab.e2e.tools.Tools;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;

/** The YAML in the README, docs/ and examples/. A block that opens with {@code ```yaml foreign} is another product's. */
final class Examples {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```ya?ml( foreign)? *\n(.*?)^ *```$");
    private static final Pattern HERE_DOCUMENT = Pattern.compile("(?ms)kubectl [^\n]*<<'?(\\w+)'?\n(.*?)^\\1$");
    private static final Pattern HELM_COMMAND = Pattern.compile("helm (?:install|upgrade)[^\n]* helm/gpunode[^\n`]*");
    private static final Pattern SETTING = Pattern.compile("--set[ =]'?([^ ']+)");

    /** One YAML document. */
    record Example(String origin, ObjectNode content) {
        /** A whole object, or a policy's {@code spec} in part. Anything else is values of the chart. */
        boolean isResource() {
            return content.has("kind") || content.has("spec");
        }

        @Override
        public String toString() {
            return origin;
        }
    }

    private Examples() {}

    static List<Example> all() throws IOException {
        var all = new ArrayList<Example>();
        for (var page : pages()) {
            all.addAll(in(page.getFileName().toString(), Files.readString(page)));
        }
        for (var file : files("examples", ".yaml")) {
            documents(file.getFileName().toString(), Files.readString(file)).forEach(all::add);
        }
        return all;
    }

    static List<Example> in(String page, String text) {
        var blocks = BLOCK.matcher(text).results().filter(block -> block.group(1) == null);
        return Stream.concat(blocks, HERE_DOCUMENT.matcher(text).results())
                .flatMap(block -> documents(
                        page + ":" + text.substring(0, block.start(2)).lines().count(), block.group(2)))
                .toList();
    }

    /** The argument of each {@code --set} in a command that installs the chart. */
    static List<String> settings() throws IOException {
        var text = new StringBuilder();
        for (var page : pages()) {
            text.append(Files.readString(page).replace("\\\n", ""));
        }
        return HELM_COMMAND
                .matcher(text)
                .results()
                .flatMap(command -> SETTING.matcher(command.group()).results())
                .map(setting -> setting.group(1))
                .distinct()
                .toList();
    }

    /** SnakeYAML reads YAML 1.1, as kubectl and Helm do. */
    private static Stream<Example> documents(String origin, String yaml) {
        var strict = new LoaderOptions();
        strict.setAllowDuplicateKeys(false);
        return StreamSupport.stream(new Yaml(strict).loadAll(yaml).spliterator(), false)
                .filter(Objects::nonNull)
                .map(document -> new Example(origin, new ObjectMapper().valueToTree(document)));
    }

    private static List<Path> pages() throws IOException {
        return Stream.concat(Stream.of(Tools.SOURCE.resolve("README.md")), files("docs", ".md").stream())
                .toList();
    }

    private static List<Path> files(String directory, String suffix) throws IOException {
        try (var files = Files.walk(Tools.SOURCE.resolve(directory))) {
            return files.filter(file -> file.toString().endsWith(suffix))
                    .sorted()
                    .toList();
        }
    }
}
