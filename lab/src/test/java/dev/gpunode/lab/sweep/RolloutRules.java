package dev.gpunode.lab.sweep;

import static dev.gpunode.lab.sweep.Timeline.NEVER;
import static dev.gpunode.lab.sweep.Violation.unless;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.Grant;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.cluster.NodeView;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.core.operand.OperandKind;
import dev.gpunode.lab.sweep.PolicyHistory.Version;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Judges each grant by the budget, the canary, the halt, approval, suspension, holds and windows.
 *
 * <p>The operator is not blamed for what its watches had yet to tell it. A fact counts against a grant only if it has held since
 * before the horizon: the oldest change that had not been delivered when the pass began. Its own grants always count.
 */
final class RolloutRules implements MemoryCluster.Listener {
    /** How long a node that has lost its policy is left alone by another. */
    private static final long AFTER_LOSING_A_POLICY = 2 * Timeline.MINUTE;

    /** Since when each thing has been so on one node, without a break. */
    private static final class Since {
        long ready = NEVER;
        long notReady = NEVER;
        long outOfService = NEVER;
        long held = NEVER;

        /** It is quarantined, or kured has cordoned it. */
        long closed = NEVER;

        long lastClosed = -1;

        /** The revision that it has changed to, and has advertised no GPU under yet. */
        String onTrial;
        /** The operator's horizon when the node first registered. */
        long joined;

        boolean hadThePolicy;
    }

    /** @param published whether the policy's status has counted it, so that it must outlive its Node */
    private record Failure(String revision, long since, boolean published) {}

    private final World world;
    private final PolicyHistory policies = new PolicyHistory();
    private final Map<String, Since> nodes = new HashMap<>();
    /** The failures at the policy's present target, by node. */
    private final Map<String, Failure> failures = new TreeMap<>();
    /** The targets that a node has changed to, and has then offered its GPUs under. */
    private final Set<Target> proven = new HashSet<>();

    private final Set<String> grantsOfDeletedNodes = new HashSet<>();
    private final Set<String> grantsOfLostAgents = new HashSet<>();
    private Target target;
    /** Whether the policy has a last good revision to give to a new node. */
    private boolean hasGoodPast;

    private long horizon;
    private long passBegan;

    RolloutRules(World world) {
        this.world = world;
    }

    void adopt(RolloutRules other) {
        proven.addAll(other.proven);
        other.nodes.forEach((name, known) -> since(name).hadThePolicy = known.hadThePolicy);
        hasGoodPast = true;
    }

    /** A pass that may grant begins. */
    void deciding() {
        horizon = world.operator.horizon();
        passBegan = world.time.now();
    }

    @Override
    public void policy(String name, GpuNodePolicy after) {
        boolean edited = policies.add(name, after, world.time.now());
        if (!name.equals(World.POLICY)) {
            return;
        }
        if (edited) {
            var asked =
                    after == null ? null : Target.withRevision(after.revision()).orElse(null);
            hasGoodPast &= after != null;
            if (asked != target) {
                failures.clear();
            }
            target = asked;
        } else if (target != null && target.isBad() && after.getStatus().failedNodes() >= failures.size()) {
            failures.replaceAll((node, failure) -> new Failure(
                    failure.revision,
                    failure.since,
                    failure.published
                            || (failure.since < horizon
                                    && failure.revision.equals(after.getStatus().revision()))));
        }
    }

    @Override
    public void node(String name, NodeView before, NodeView after) {
        var since = since(name);
        since.ready = lasting(since.ready, after != null && after.ready());
        since.notReady = lasting(since.notReady, after != null && !after.ready());
        boolean kured = after != null
                && after.annotations().containsKey(WellKnownKeys.KURED_REBOOT)
                && after.hasTaint(SimNode.CORDON);
        since.held = lasting(since.held, kured || (after != null && after.isHeld()));
        since.lastClosed = since.closed == NEVER ? since.lastClosed : world.time.now();
        since.closed = lasting(since.closed, kured || (after != null && after.isQuarantined()));
        if (after == null) {
            grantOn(name).ifPresent(grant -> grantsOfDeletedNodes.add(grant.id()));
            since.outOfService = NEVER;
            forgetFailure(name);
            return;
        }
        if (before == null) {
            return;
        }
        if (!Objects.equals(
                before.annotations().get(WellKnownKeys.RETRY),
                after.annotations().get(WellKnownKeys.RETRY))) {
            failures.clear();
        }
        var node = world.node(name);
        if (before.hasJournal() && !after.hasJournal()) {
            var revision = before.journal().readable().orElseThrow().to().revision();
            since.onTrial = revision.equals(applied(node)) ? revision : null;
        } else if (!before.hasJournal() && after.hasJournal()) {
            after.journal()
                    .readable()
                    .filter(journal -> journal.from() == null && journal.grant() == null && !journal.acting())
                    .ifPresent(journal -> firstSetUp(node, journal));
        }
        if (since.onTrial != null
                && (!after.gpuResources().isEmpty()
                        || !node.claims.published().isEmpty()
                        || node.hasSwitchedOff(OperandKind.DEVICE_PLUGIN)
                        || node.recreated
                        || Target.withRevision(since.onTrial).isEmpty())) {
            Target.withRevision(since.onTrial).ifPresent(proven::add);
            since.onTrial = null;
        }
    }

    @Override
    public void gpuNode(String name, GpuNode before, GpuNode after) {
        var report = after == null ? null : after.getStatus().report();
        var since = since(name);
        since.hadThePolicy |=
                after != null && World.POLICY.equals(after.getSpec().policy());
        since.outOfService = lasting(since.outOfService, report != null && (!report.serving() || report.halfChanged()));
        var failed = (report == null ? List.<String>of() : report.failed())
                .stream()
                        .filter(revision ->
                                target != null && Target.withRevision(revision).orElse(null) == target)
                        .filter(revision -> !isOfAnotherPolicy(revision))
                        .findFirst();
        if (failed.isPresent() && world.cluster.nodes.containsKey(name)) {
            failures.putIfAbsent(name, new Failure(failed.get(), world.time.now(), false));
        } else if (hasReachedWhatItFailed(name)) {
            failures.remove(name);
        } else {
            forgetFailure(name);
        }
        var grant = after == null ? null : after.getSpec().grant();
        if (grant == null) {
            return;
        }
        if (world.writer() == Writer.OPERATOR
                && (before == null
                        || before.getSpec().grant() == null
                        || !before.getSpec().grant().id().equals(grant.id()))) {
            if (grant.scope().purpose() == null) {
                judge(world.node(name), grant);
            } else {
                judgeMaintenance(world.node(name), grant);
            }
        }
        if (Condition.find(after.getStatus().conditions(), Condition.AGENT_READY)
                .filter(agent -> Reason.of(agent.reason()) == Reason.AGENT_LOST)
                .isPresent()) {
            grantsOfLostAgents.add(grant.id());
        }
    }

    /** A bad revision can succeed when it is tried again, if an admin has disabled the operand that crashes. */
    private boolean hasReachedWhatItFailed(String node) {
        var failure = failures.get(node);
        return failure != null
                && Safety.checkpoint(world.node(node))
                        .map(AgentCheckpoint::applied)
                        .filter(applied ->
                                !applied.cards().isEmpty() && applied.revision().equals(failure.revision))
                        .isPresent();
    }

    /** A failure halts only its own policy, even if another one asks for the same target. */
    private boolean isOfAnotherPolicy(String revision) {
        return world.cluster.policies.values().stream()
                .anyMatch(policy ->
                        !policy.name().equals(World.POLICY) && policy.revision().equals(revision));
    }

    private void forgetFailure(String node) {
        failures.computeIfPresent(node, (same, failure) -> failure.published ? failure : null);
    }

    private void judge(SimNode node, Grant grant) {
        var revision = grant.scope().revision();
        Supplier<String> what = () -> node.name + " is granted " + revision + " of policy " + grant.policy();
        var seen = policies.since(grant.policy(), horizon);
        var asking = seen.stream().filter(version -> version.asksFor(revision)).toList();
        boolean resumes = revision.equals(applied(node)) || world.safety.tried(node, revision);
        if (asking.isEmpty()
                || (resumes && node.object() != null && node.object().hasJournal())) {
            // A node that is being put back, or that ends an open transition, starts nothing new.
            unless(resumes, "P2 a grant is for what a policy asks", what);
            return;
        }
        requireOpenGate(node, asking, what);
        unless(asking.stream().anyMatch(version -> version.approves(revision)), "P2 no grant without approval", what);

        // A halt keeps a revision from further nodes. It does not keep a node from repairing the one that it runs.
        unless(
                !isHalted(asking, horizon) || failures.containsKey(node.name) || revision.equals(applied(node)),
                "P6 a halt holds",
                () -> what.get() + ", which has failed on " + failures.keySet());
        unless(
                grant.policy().equals(World.POLICY)
                        || policies.since(World.POLICY, horizon).stream().anyMatch(this::hasLongLeft)
                        || node.recreated
                        || !since(node.name).hadThePolicy,
                "P6 another policy waits",
                what);
        requireRoom(node, budgetOf(asking), what);
        requireCanary(node, revision, what);
    }

    /** A reset, a reboot or a rollback takes no revision further, so halts, approval and the canary do not apply to it. */
    private void judgeMaintenance(SimNode node, Grant grant) {
        var purpose = grant.scope().purpose();
        Supplier<String> what = () -> node.name + " is granted " + purpose;
        var versions = policies.since(grant.policy(), horizon).stream()
                .filter(version -> version.policy() != null)
                .toList();
        if (grant.evictable() != null || versions.isEmpty()) {
            // The node has no policy.
            return;
        }
        requireOpenGate(node, versions, what);
        long budget = budgetOf(versions);
        var holders = world.nodes.stream()
                .filter(other -> other != node
                        && other.object() != null
                        && grantOn(other.name).isPresent())
                .toList();
        unless(
                holders.size() < budget,
                "P2 repairs and reboots share the budget",
                () -> what.get() + " while " + names(holders) + " have grants");
        requireRoom(node, budget, what);
        if (purpose.repairs()) {
            world.faultRules.requireClosedBreaker(horizon, what);
        }
    }

    private void requireOpenGate(SimNode node, List<Version> versions, Supplier<String> what) {
        unless(
                versions.stream().anyMatch(version -> !version.rollout().suspend()) && since(node.name).held >= horizon,
                "P2 a suspension holds",
                what);
        unless(
                versions.stream().anyMatch(version -> version.hasWindowBetween(passBegan, world.time.now())),
                "P2 no grant outside a window",
                what);
    }

    private long budgetOf(List<Version> versions) {
        long own = versions.stream()
                .mapToLong(version -> version.budget(world.nodes.size()))
                .max()
                .orElseThrow();
        return world.fleetLimit == null ? own : Math.min(own, world.fleetLimit);
    }

    /** The policy's absence has a version for its deletion and one for its removal, and counts from the first. */
    private boolean hasLongLeft(Version version) {
        return version.leaves()
                && policies.since(World.POLICY, 0).stream()
                        .anyMatch(earlier -> earlier.leaves()
                                && earlier.since() + AFTER_LOSING_A_POLICY - Timeline.SECOND <= world.time.now());
    }

    private boolean isHalted(List<Version> asking, long knownBy) {
        long known = failures.values().stream()
                .filter(failure -> failure.since < knownBy)
                .count();
        return asking.stream()
                .allMatch(version -> version.policy().name().equals(World.POLICY)
                        && Target.withRevision(version.policy().revision()).orElse(null) == target
                        && known >= version.rollout().maxFailures());
    }

    /** A node that is down needs no slot of its own, but no more nodes change at once than the budget allows. */
    private void requireRoom(SimNode node, long budget, Supplier<String> what) {
        var others = world.nodes.stream()
                .filter(other -> other != node && other.object() != null)
                .toList();
        var changing = others.stream()
                .filter(other -> grantOn(other.name)
                        .filter(grant -> !grantsOfLostAgents.contains(grant.id()))
                        .isPresent())
                .toList();
        unless(
                changing.size() < budget,
                "P2 the budget holds",
                () -> what.get() + " while " + names(changing) + " have grants");
        var own = since(node.name);
        if (own.ready < horizon && own.outOfService == NEVER && own.closed == NEVER && own.lastClosed < horizon) {
            var unavailable = others.stream()
                    .filter(other -> grantOn(other.name).isPresent()
                            || since(other.name).closed < horizon
                            || Math.min(since(other.name).notReady, since(other.name).outOfService) < horizon)
                    .toList();
            unless(
                    unavailable.size() < budget,
                    "P2 nodes that are down use the budget",
                    () -> what.get() + " while " + names(unavailable) + " are changing or down");
        }
    }

    private void requireCanary(SimNode node, String revision, Supplier<String> what) {
        if (Target.withRevision(revision)
                .filter(asked -> !proven.contains(asked))
                .isEmpty()) {
            return;
        }
        var canaries = world.nodes.stream()
                .filter(other -> other != node
                        && other.object() != null
                        && (grantOn(other.name)
                                .filter(grant -> grant.scope().revision().equals(revision)
                                        && !grantsOfLostAgents.contains(grant.id()))
                                .isPresent()))
                .toList();
        unless(
                canaries.isEmpty(),
                "P6 the canary goes alone",
                () -> what.get() + " before " + names(canaries) + " has offered its GPUs");
    }

    /** A new node needs no grant, but it must not take a revision that the rollout holds back, if there is a good one. */
    private void firstSetUp(SimNode node, Journal journal) {
        long joined = since(node.name).joined;
        var revision = journal.to().revision();
        if (joined == 0
                || !hasGoodPast
                || Target.withRevision(revision)
                        .filter(asked -> !proven.contains(asked))
                        .isEmpty()) {
            return;
        }
        var asking = policies.since(journal.to().assignment().policy(), joined).stream()
                .filter(version -> version.asksFor(revision))
                .toList();
        unless(
                asking.isEmpty()
                        || !journal.to().assignment().policy().equals(World.POLICY)
                        || (asking.stream()
                                        .anyMatch(version -> !version.rollout().suspend() && version.approves(revision))
                                && !(isHalted(asking, joined)
                                        && failures.values().stream().allMatch(Failure::published))),
                "P6 a new node gets the last good revision",
                () -> node.name + " opens " + TraceText.of(journal));
    }

    void joins(String node) {
        since(node).joined = Math.max(1, world.operator.horizon());
    }

    /** A Node that is deleted takes its grant along. */
    private Optional<Grant> grantOn(String node) {
        var object = world.cluster.nodes.get(node);
        return Optional.ofNullable(world.cluster.gpuNodes.get(node))
                .filter(gpuNode -> object == null || gpuNode.hasOwnerReferenceFor(object.uid()))
                .map(gpuNode -> gpuNode.getSpec().grant())
                .filter(grant -> !grantsOfDeletedNodes.contains(grant.id()));
    }

    private static String applied(SimNode node) {
        return Safety.checkpoint(node)
                .map(AgentCheckpoint::applied)
                .map(applied -> applied.revision())
                .orElse(null);
    }

    private long lasting(long since, boolean holds) {
        return holds ? Math.min(since, world.time.now()) : NEVER;
    }

    private Since since(String node) {
        return nodes.computeIfAbsent(node, name -> new Since());
    }

    private static List<String> names(List<SimNode> some) {
        return some.stream().map(node -> node.name).toList();
    }
}
