package dev.gpunode.core.input;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.ScalarNode;
import org.yaml.snakeyaml.nodes.Tag;
import org.yaml.snakeyaml.reader.ReaderException;
import org.yaml.snakeyaml.representer.Representer;
import org.yaml.snakeyaml.resolver.Resolver;

/** Reads YAML as kubectl does. */
public final class YamlDocuments {
    private static final int MAX_DEPTH = 32;
    private static final String NON_BREAKING_SPACES = "The file has non-breaking spaces; replace them with plain ones";

    private YamlDocuments() {}

    /** Parses the documents, and replaces each List or top-level array with its items. */
    public static List<JsonNode> objects(String text) {
        return objectsIn(parse(text));
    }

    public static List<JsonNode> objectsIn(List<JsonNode> documents) {
        return documents.stream().flatMap(YamlDocuments::unwrapped).toList();
    }

    private static Stream<JsonNode> unwrapped(JsonNode document) {
        var items = document.isArray() ? document : document.path("items");
        return items.isArray() ? items.valueStream().flatMap(YamlDocuments::unwrapped) : Stream.of(document);
    }

    public static List<JsonNode> parse(String text) {
        var options = new LoaderOptions();
        options.setAllowDuplicateKeys(false);
        options.setCodePointLimit(Integer.MAX_VALUE);
        var dump = new DumperOptions();
        var yaml = new Yaml(new Constructor(options), new Representer(dump), dump, options, new KubectlResolver());
        try {
            var documents = new ArrayList<JsonNode>();
            for (var document : yaml.loadAll(text)) {
                if (document != null) {
                    documents.add(tree(document, 0));
                }
            }
            return documents;
        } catch (MarkedYAMLException e) {
            throw new BadInputException(
                    "line " + (e.getProblemMark().getLine() + 1) + " is not valid YAML: " + explain(e, text));
        } catch (ReaderException e) {
            var position = PlainText.positionAfter(text.substring(0, text.indexOf(e.getCodePoint())));
            throw new BadInputException("%s: the character U+%04X is not text; save the file as UTF-8"
                    .formatted(position, e.getCodePoint()));
        } catch (YAMLException | IllegalArgumentException e) {
            // A value that does not fit its tag, such as !!int x, causes the IllegalArgumentException.
            throw new BadInputException("not valid YAML (" + e.getMessage() + ")");
        }
    }

    private static String explain(MarkedYAMLException e, String text) {
        if (e.getProblem().contains("(TAB)")) {
            return "a tab; indent with spaces. JSON with tabs needs a file name that ends in .json";
        }
        if (text.contains("\u00a0")) {
            return e.getProblem() + ". " + NON_BREAKING_SPACES;
        }
        return e.getProblem() + (text.contains("\ufeff") ? ". The file has a byte order mark inside; remove it" : "");
    }

    private static JsonNode tree(@Nullable Object value, int depth) {
        if (depth > MAX_DEPTH) {
            throw new BadInputException("an anchor refers to itself, or the nesting is too deep; write the values out");
        }
        var nodes = JsonNodeFactory.instance;
        if (value instanceof Map<?, ?> map) {
            var object = nodes.objectNode();
            map.forEach((key, item) -> object.set(String.valueOf(key), tree(item, depth + 1)));
            return object;
        } else if (value instanceof List<?> list) {
            return nodes.arrayNode()
                    .addAll(list.stream().map(item -> tree(item, depth + 1)).toList());
        } else if (value instanceof Boolean flag) {
            return nodes.booleanNode(flag);
        } else if (value instanceof Integer || value instanceof Long) {
            return nodes.numberNode(((Number) value).longValue());
        } else if (value instanceof BigDecimal exact) {
            return nodes.numberNode(exact);
        } else if (value instanceof Number number) {
            return nodes.numberNode(number.doubleValue());
        } else if (value instanceof String text) {
            return nodes.textNode(text);
        } else if (value == null) {
            // A key with no value counts as unset, as it does for the API server.
            return nodes.nullNode();
        }
        throw new BadInputException("a value has a tag such as !!binary or !!set; write it as plain text");
    }

    private static final class Constructor extends SafeConstructor {
        Constructor(LoaderOptions options) {
            super(options);
            // Keeps a decimal's digits: the unquoted driver version 550.120 is not 550.12.
            yamlConstructors.put(Tag.FLOAT, new ConstructYamlFloat() {
                @Override
                public Object construct(Node node) {
                    var text = node instanceof ScalarNode scalar ? scalar.getValue() : "";
                    return text.matches("[0-9]+\\.[0-9]+") ? new BigDecimal(text) : super.construct(node);
                }
            });
        }

        /** Rejects invisible characters that YAML treats as part of a key. The setting would be ignored silently. */
        @Override
        protected void constructMapping2ndStep(MappingNode node, Map<Object, Object> mapping) {
            for (var entry : node.getValue()) {
                if (entry.getKeyNode() instanceof ScalarNode key) {
                    var line = "line " + (key.getStartMark().getLine() + 1);
                    if (key.getValue().startsWith("\ufeff")) {
                        throw new BadInputException(
                                line + " begins with a byte order mark; remove it, or give joined files separately");
                    }
                    if (key.getValue().startsWith("\u00a0")) {
                        throw new BadInputException(line + " is not indented with spaces. " + NON_BREAKING_SPACES);
                    }
                }
            }
            super.constructMapping2ndStep(node, mapping);
        }
    }

    /** YAML 1.1 without base-60 numbers and dates. Otherwise the address 41:00.0 would be the number 2460. */
    private static final class KubectlResolver extends Resolver {
        @Override
        public void addImplicitResolver(Tag tag, Pattern syntax, String first, int limit) {
            if (!tag.equals(Tag.TIMESTAMP)) {
                super.addImplicitResolver(tag, Pattern.compile("(?!.*:)(?:" + syntax.pattern() + ")"), first, limit);
            }
        }
    }
}
