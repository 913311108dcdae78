package dev.gpunode.lab.sweep;

import com.sun.source.tree.MethodTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Replaces the body of the one shipped method whose Javadoc ends with {@code @implNote Rule: NAME}. The method can be
 * renamed or moved to another class or module without breaking the patch.
 *
 * @param body Java statements, in which {@code $0} and {@code $1} stand for the method's parameters
 */
record RulePatch(String rule, String body) {
    private static final List<String> MODULES = List.of("crds", "core", "runtime", "operator", "node-agent", "cli");
    private static final Pattern PARAMETER = Pattern.compile("\\$(\\d)");

    private record Target(Path file, int start, int end, List<String> parameters) {}

    /** The text of every shipped source file that has a rule, by its path. */
    static Map<Path, String> sourcesWithRules(Path repository) throws IOException {
        var sources = new HashMap<Path, String>();
        for (var module : MODULES) {
            try (var files = Files.walk(repository.resolve(module).resolve("src/main/java"))) {
                for (var file :
                        files.filter(path -> path.toString().endsWith(".java")).toList()) {
                    var text = Files.readString(file);
                    if (text.contains("@implNote Rule:")) {
                        sources.put(file, text);
                    }
                }
            }
        }
        return sources;
    }

    /** Edits the tagged method in the map of sources, and returns its file. */
    Path applyTo(Map<Path, String> sources) throws IOException {
        var targets = new ArrayList<Target>();
        for (var source : sources.entrySet()) {
            if (source.getValue().contains("Rule: " + rule)) {
                targets.addAll(taggedMethods(source.getKey(), source.getValue()));
            }
        }
        if (targets.size() != 1) {
            throw new IllegalStateException(
                    "Exactly one shipped method must have the tag '@implNote Rule: %s', but %d have it"
                            .formatted(rule, targets.size()));
        }
        var target = targets.get(0);
        var statements = PARAMETER
                .matcher(body)
                .replaceAll(found -> Matcher.quoteReplacement(parameter(target, Integer.parseInt(found.group(1)))));
        var text = sources.get(target.file());
        sources.put(
                target.file(),
                text.substring(0, target.start()) + "{ " + statements + " }" + text.substring(target.end()));
        return target.file();
    }

    private String parameter(Target target, int index) {
        if (index >= target.parameters().size()) {
            throw new IllegalStateException(
                    "The method of the rule %s in %s has no parameter $%d".formatted(rule, target.file(), index));
        }
        return target.parameters().get(index);
    }

    private List<Target> taggedMethods(Path file, String text) throws IOException {
        var source = new SimpleJavaFileObject(file.toUri(), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
        var task = (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, null, List.of("-proc:none"), null, List.of(source));
        var trees = Trees.instance(task);
        var unit = task.parse().iterator().next();
        var found = new ArrayList<Target>();
        new TreePathScanner<Void, Void>() {
            @Override
            public Void visitMethod(MethodTree method, Void unused) {
                var javadoc = trees.getDocComment(getCurrentPath());
                if (javadoc != null && javadoc.strip().endsWith("@implNote Rule: " + rule)) {
                    var positions = trees.getSourcePositions();
                    found.add(new Target(
                            file,
                            (int) positions.getStartPosition(unit, method.getBody()),
                            (int) positions.getEndPosition(unit, method.getBody()),
                            method.getParameters().stream()
                                    .map(parameter -> parameter.getName().toString())
                                    .toList()));
                }
                return super.visitMethod(method, unused);
            }
        }.scan(unit, null);
        return found;
    }
}
