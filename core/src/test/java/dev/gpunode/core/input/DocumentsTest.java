package dev.gpunode.core.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class DocumentsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            [41:00.0, 2030-01-01]                     | ["41:00.0","2030-01-01"]
            [550.120, 1.5e+3, 7, yes, ~]              | [550.120,1500.0,7,true,null]
            {a: &x {b: 1}, c: {<<: *x}, d: }          | {"a":{"b":1},"c":{"b":1},"d":null}
            """)
    void readsYamlAsKubectlDoes(String yaml, String json) {
        assertThat(YamlDocuments.parse(yaml)).singleElement().hasToString(json);
    }

    @Test
    void aListIsReplacedByItsItems() {
        assertThat(YamlDocuments.objects("items: [{a: 1}, {items: [{b: 2}]}]\n---\n---\n[{c: 3}]"))
                .hasToString("[{\"a\":1}, {\"b\":2}, {\"c\":3}]");
    }

    static Stream<Arguments> invalidYaml() {
        return Stream.of(
                arguments("a: 1\na: 2", "line 2 is not valid YAML: found duplicate key a"),
                arguments("a:\n\tb: c", "a tab; indent with spaces"),
                arguments("a:\n\u00a0b: c", "line 2 is not indented with spaces"),
                arguments("a: b\nc:\u00a0d", "non-breaking spaces"),
                arguments("a: b\n\ufeffc: d", "line 2 begins with a byte order mark"),
                arguments("a: b\n\u001b", "line 2, column 1: the character U+001B"),
                arguments("&a [*a]", "an anchor refers to itself"),
                arguments("a: !!binary YQ==", "a value has a tag"),
                arguments("a: !!int x", "not valid YAML"));
    }

    @ParameterizedTest(name = "{1}")
    @MethodSource("invalidYaml")
    void invalidYamlIsRejectedWithItsCause(String yaml, String cause) {
        assertThatThrownBy(() -> YamlDocuments.parse(yaml))
                .isInstanceOf(BadInputException.class)
                .hasMessageContaining(cause);
    }

    @Test
    void jsonGivesTheSameTreesAsYaml() {
        assertThat(JsonDocuments.parse("{\t\"a\": [1, 550.120, \"\\/\"]} {}"))
                .isEqualTo(YamlDocuments.parse("a: [1, 550.120, /]\n---\n{}"));
    }

    @Test
    void invalidJsonIsRejectedWithItsPosition() {
        assertThatThrownBy(() -> JsonDocuments.parse("{\"a\": [1"))
                .hasMessageStartingWith("line 1, column 9 is not valid JSON")
                .hasMessageNotContaining("start marker");
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
    void aByteOrderMarkSelectsTheEncoding(String charset) {
        assertThat(PlainText.of("\ufeffcaf\u00e9".getBytes(Charset.forName(charset))))
                .isEqualTo("caf\u00e9");
    }

    @Test
    void anInvalidByteIsRejectedAndNeverGuessed() {
        assertThatThrownBy(() -> PlainText.of("a\n# caf\u00e9\n".getBytes(StandardCharsets.ISO_8859_1)))
                .hasMessageStartingWith("line 2, column 6: the byte 0xE9 is not valid UTF-8");
    }
}
