package dev.gpunode.agent.health;

import dev.gpunode.agent.host.Smi;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.health.SmiAnswer;
import dev.gpunode.core.health.SmiHealthOutput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One round of queries about the health of a host's GPUs. That is usually one run of nvidia-smi.
 *
 * @param knownFields the query fields that this driver supports, or none if its help text has not been read yet
 * @param unknownLinks the GPUs to ask about their NVLinks
 */
record SmiRound(
        Smi smi, String driverRoot, List<PciAddress> gpus, List<String> knownFields, List<PciAddress> unknownLinks)
        implements Callable<SmiRound.Result> {
    private static final Logger LOG = LoggerFactory.getLogger(SmiRound.class);

    record Result(List<String> fields, Map<PciAddress, SmiAnswer> answers, Map<PciAddress, Boolean> nvLinks) {}

    @Override
    public Result call() throws InterruptedException {
        var answers = new HashMap<PciAddress, SmiAnswer>();
        var fields = knownFields;
        try {
            if (fields.isEmpty()) {
                fields = run(SmiHealthOutput.HELP).map(SmiHealthOutput::fields).orElse(List.of());
            }
        } catch (Smi.Timeout e) {
            gpus.forEach(gpu -> answers.put(gpu, SmiAnswer.HUNG));
        }
        if (!fields.isEmpty()) {
            answers.putAll(askAll(fields));
        }
        var links = new HashMap<PciAddress, Boolean>();
        for (var gpu : unknownLinks) {
            if (!SmiAnswer.HUNG.equals(answers.get(gpu))) {
                hasActiveLink(gpu).ifPresent(active -> links.put(gpu, active));
            }
        }
        return new Result(fields, answers, links);
    }

    /** One GPU that hangs or is lost can spoil the query about all of them. Each GPU that has no row is then asked alone. */
    private Map<PciAddress, SmiAnswer> askAll(List<String> fields) throws InterruptedException {
        var together = gpus.size() > 1 ? ask(gpus, fields).orElse(Map.of()) : Map.<PciAddress, SmiAnswer>of();
        var answers = new HashMap<PciAddress, SmiAnswer>();
        for (var gpu : gpus) {
            var rows = together.containsKey(gpu) ? Optional.of(together) : ask(List.of(gpu), fields);
            answers.put(
                    gpu,
                    rows.map(found -> found.getOrDefault(gpu, SmiAnswer.UNKNOWN))
                            .orElse(SmiAnswer.HUNG));
        }
        return answers;
    }

    /** Returns empty if nvidia-smi hangs. */
    private Optional<Map<PciAddress, SmiAnswer>> ask(List<PciAddress> which, List<String> fields)
            throws InterruptedException {
        try {
            return Optional.of(SmiHealthOutput.answers(
                    run(SmiHealthOutput.query(which, fields)).orElse(""), fields));
        } catch (Smi.Timeout e) {
            return Optional.empty();
        }
    }

    private Optional<Boolean> hasActiveLink(PciAddress gpu) throws InterruptedException {
        try {
            return run(SmiHealthOutput.linkQuery(gpu)).flatMap(SmiHealthOutput::hasActiveLink);
        } catch (Smi.Timeout e) {
            return Optional.empty();
        }
    }

    /** Returns empty if the program cannot be started, which says nothing about a GPU. */
    private Optional<String> run(List<String> arguments) throws Smi.Timeout, InterruptedException {
        try {
            return Optional.of(smi.ask(driverRoot, arguments));
        } catch (Smi.Timeout e) {
            throw e;
        } catch (IOException | UncheckedIOException e) {
            LOG.warn("Could not ask nvidia-smi about the health of the GPUs: {}", e.getMessage());
            return Optional.empty();
        }
    }
}
