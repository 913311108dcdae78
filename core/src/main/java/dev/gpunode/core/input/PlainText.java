package dev.gpunode.core.input;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import org.yaml.snakeyaml.reader.UnicodeReader;

/** Decodes a file as the YAML specification says: UTF-8, or UTF-16 with a byte order mark. It never guesses. */
public final class PlainText {
    private PlainText() {}

    public static String of(byte[] bytes) {
        var reader = new UnicodeReader(new ByteArrayInputStream(bytes));
        var text = new StringWriter(bytes.length);
        try {
            reader.transferTo(text);
            return text.toString();
        } catch (CharacterCodingException e) {
            throw notText(bytes, Charset.forName(reader.getEncoding()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The position of the character that follows this text, such as "line 3, column 7". */
    static String positionAfter(String text) {
        var lines = (text + "x").lines().toList();
        var last = lines.get(lines.size() - 1);
        return "line " + lines.size() + ", column " + last.codePointCount(0, last.length());
    }

    /** A reader does not report where it failed, so this decodes again up to the invalid byte. */
    private static BadInputException notText(byte[] bytes, Charset charset) {
        var in = ByteBuffer.wrap(bytes);
        var valid = CharBuffer.allocate(bytes.length);
        charset.newDecoder().decode(in, valid, true);
        return new BadInputException("%s: the byte 0x%02X is not valid %s; save the file as UTF-8"
                .formatted(positionAfter(valid.flip().toString()), in.get(), charset));
    }
}
