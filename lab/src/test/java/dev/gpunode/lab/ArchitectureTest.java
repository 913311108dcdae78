package dev.gpunode.lab;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.belongToAnyOf;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.simpleNameStartingWith;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaCodeUnit;
import com.tngtech.archunit.core.domain.JavaFieldAccess;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.lang.syntax.elements.GivenClassesConjunction;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.RandomAccessFile;
import java.time.Clock;
import java.time.Instant;
import java.util.Set;
import java.util.UUID;
import java.util.random.RandomGenerator;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** The rules for the structure of the code. They are in the lab because only the lab depends on every module. */
class ArchitectureTest {
    private static final String TEST_CLASSES = ArchitectureTest.class
            .getProtectionDomain()
            .getCodeSource()
            .getLocation()
            .getPath();
    private static final JavaClasses CODE = new ClassFileImporter()
            .withImportOption(location -> !location.contains(TEST_CLASSES)
                    && !location.contains("/test-classes/")
                    && !location.contains("-tests.jar"))
            .importPackages("dev.gpunode");
    private static final JavaClasses SHIPPED = CODE.that(resideOutsideOfPackage("dev.gpunode.lab.."));

    private static final Set<String> SEARCH_METHODS = Set.of(
            "contains",
            "startsWith",
            "endsWith",
            "indexOf",
            "lastIndexOf",
            "matches",
            "matcher",
            "split",
            "replace",
            "replaceAll",
            "replaceFirst",
            "regionMatches");

    private static GivenClassesConjunction noCoreClass() {
        return noClasses().that().resideInAnyPackage("dev.gpunode.core..", "dev.gpunode.api..");
    }

    @Test
    void shippedPackagesHaveNoCycles() {
        slices().matching("dev.gpunode.(**)").should().beFreeOfCycles().check(SHIPPED);
    }

    /** Streams over byte arrays and strings are allowed, because they touch nothing outside the JVM. */
    @Test
    void coreAndTheApiUseNoFileSocketProcessThreadOrClient() {
        noCoreClass()
                .should()
                .dependOnClassesThat(resideInAnyPackage(
                                "java.nio.file..",
                                "java.nio.channels..",
                                "java.net..",
                                "java.util.concurrent..",
                                "org.slf4j..",
                                "io.javaoperatorsdk..",
                                "io.fabric8.kubernetes.client.dsl..")
                        .or(resideInAPackage("java.io").and(simpleNameStartingWith("File")))
                        .or(belongToAnyOf(
                                KubernetesClient.class,
                                RandomAccessFile.class,
                                ProcessBuilder.class,
                                Runtime.class,
                                System.class,
                                Thread.class)))
                .check(SHIPPED);
    }

    @Test
    void coreAndTheApiReadNoClockAndNoRandomNumbers() {
        noCoreClass()
                .should()
                .accessTargetWhere(DescribedPredicate.describe(
                        "it is now() in java.time",
                        (JavaAccess<?> access) -> access.getName().equals("now")
                                && access.getTargetOwner().getPackageName().equals("java.time")))
                .orShould()
                .callMethod(UUID.class, "randomUUID")
                .orShould()
                .callMethod(Math.class, "random")
                .orShould()
                .dependOnClassesThat()
                .belongToAnyOf(Clock.class)
                .orShould()
                .dependOnClassesThat()
                .areAssignableTo(RandomGenerator.class)
                .check(SHIPPED);
    }

    @Test
    void thePluginDependsOnNeitherServer() {
        noClasses()
                .that()
                .resideInAPackage("dev.gpunode.cli..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.gpunode.agent..", "dev.gpunode.operator..")
                .check(SHIPPED);
    }

    @Test
    void thePluginsViewsUseNoClusterFileOrClock() {
        noClasses()
                .that()
                .resideInAnyPackage("..cli.fleet..", "..cli.preview..", "..cli.migration..", "..cli.text..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "java.nio.file..",
                        "java.net..",
                        "picocli..",
                        "..cli.cluster..",
                        "io.fabric8.kubernetes.client.dsl..")
                .orShould()
                .callMethod(Instant.class, "now")
                .check(SHIPPED);
    }

    /**
     * Messages are for people, and can be reworded at any time. Code uses the reason and the remedies. Bytecode analysis
     * cannot follow a string, so this rule forbids reading a message and searching any string in the same method.
     */
    @Test
    void noShippedMethodSearchesAStatusMessage() {
        var searching = SHIPPED.stream()
                .flatMap(type -> type.getCodeUnits().stream())
                .filter(method -> method.getAccessesFromSelf().stream().anyMatch(ArchitectureTest::readsOurMessage))
                .filter(method -> method.getAccessesFromSelf().stream().anyMatch(ArchitectureTest::searchesText))
                .map(JavaCodeUnit::getFullName);

        assertThat(searching).isEmpty();
    }

    @Test
    void onlyTheAgentsHostPackageRunsPrograms() {
        noClasses()
                .that()
                .resideOutsideOfPackage("..agent.host..")
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(ProcessBuilder.class)
                .check(SHIPPED);
    }

    @Test
    void nothingShippedDependsOnTheLab() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAPackage("dev.gpunode.lab..")
                .check(SHIPPED);
    }

    @Test
    void theSimulatorDependsOnNoOtherPartOfTheLab() {
        noClasses()
                .that()
                .resideInAPackage("dev.gpunode.lab.simulator..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("..lab.e2e..", "..lab.bench..", "..lab.sweep..")
                .check(CODE);
    }

    /** The message of a StatusReason, a Condition, a stored cause or any other of our types. */
    private static boolean readsOurMessage(JavaAccess<?> access) {
        boolean isWrite =
                access instanceof JavaFieldAccess field && field.getAccessType() == JavaFieldAccess.AccessType.SET;
        return !isWrite
                && access.getName().equals("message")
                && access.getTargetOwner().getPackageName().startsWith("dev.gpunode");
    }

    private static boolean searchesText(JavaAccess<?> access) {
        var owner = access.getTargetOwner();
        return SEARCH_METHODS.contains(access.getName())
                && (owner.isEquivalentTo(String.class) || owner.isEquivalentTo(Pattern.class));
    }
}
