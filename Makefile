# Do not add --threads: the operator and the agent copy the same libraries into one directory.
MVN := scripts/mvn.sh

# The programs work without the PCI ID database, so a machine that cannot fetch it still builds them.
PCI_IDS := image/pci-ids.sh target/dist/share || true

.NOTPARALLEL:
.PHONY: build image image-tools push push-index release release-tools demo bench class-list
.PHONY: test test-all test-cluster test-kernel test-arm64 crash-sweep planted-faults soak lint format crds clean

## build: the programs, in target/dist/bin
build:
	@echo 'Building (the first time also downloads the Maven dependencies)...'
	@rm -rf target/dist
	@$(MVN) --quiet -Dmaven.test.skip=true package
	@$(PCI_IDS)

## image: the container image, as target/gpunode-image.tar; docs/guides/build.md has the variables
image: image-tools build
	@image/make-image.sh

image-tools:
	@image/make-image.sh --check

## push: copy the image that 'make image' made to IMAGE=registry/name[:tag]
push:
	@image/push.sh '$(IMAGE)' $(PUSH_FLAGS)

## push-index: join the pushed images TAG-amd64 and TAG-arm64 under IMAGE=registry/name[:tag]
push-index:
	@image/push.sh --index '$(IMAGE)' $(PUSH_FLAGS)

## release: the chart, install.yaml, the plugin, the SBOM and their checksums, in target/release; IMAGE names the image in them
release: release-tools build
	@scripts/release.sh

release-tools:
	@scripts/release.sh --check

## demo: a takeover, a killed agent, a bad driver and a repaired GPU, on a local cluster with simulated GPU hosts
demo: build
	@target/dist/bin/gpunode-lab demo

## test: lint, the unit tests with core's coverage, a sample of the sweep, and the lab scenarios that are not tagged long
test: lint
	rm -rf target/dist
	@$(PCI_IDS)
	$(MVN) -Pcoverage -DexcludedGroups=long verify

## test-all: everything in make test, the tests that are tagged long, and the cluster, kernel and arm64 tiers
test-all: lint
	rm -rf target/dist
	@$(PCI_IDS)
	$(MVN) -Pcoverage verify
	@lab/tiers.sh cluster kernel arm64

## test-cluster: the chart and the image on real kubelets (needs root)
test-cluster: build
	@lab/tiers.sh cluster

## test-kernel: the image's agent on a real kernel, in QEMU (needs root)
test-kernel: build
	@lab/tiers.sh kernel

## test-arm64: the arm64 image, built and run under emulation (needs root)
test-arm64: build
	@lab/tiers.sh arm64

## crash-sweep: a fault at every write and 100,000 random schedules, into target/crash-sweep.json; SWEEP=--help for more
crash-sweep:
	@lab/sweep.sh SweepCommand $(SWEEP)

## planted-faults: break gpunode in known ways, and check that the sweep detects each; FAULTS='NAME NAME' picks some
planted-faults:
	@lab/sweep.sh Planting $(FAULTS)

## soak: 200 SIGKILLs of real agents and operators, into target/soak.json
soak: build
	$(MVN) --projects lab --also-make verify -Dtier=soak -Dtest=none -Dsurefire.failIfNoSpecifiedTests=false

## bench: measure speed and size, into target/bench.json; ONLY=key,key picks figures
bench: build
	@target/dist/bin/gpunode-lab bench --output target/bench.json $(if $(ONLY),--only '$(ONLY)')

## class-list: regenerate image/classes.txt, the classes that are archived for a fast start
class-list: build
	@image/list-classes.sh

## lint: formatting, Checkstyle, ShellCheck and actionlint
lint:
	$(MVN) --quiet spotless:check checkstyle:check
	@.ci/shellcheck
	@.ci/actionlint

## format: rewrite the Java sources as Spotless wants them
format:
	$(MVN) --quiet spotless:apply

## crds: regenerate crds/*.yaml, the chart's copy and docs/reference/fields.md from the Java types
crds:
	$(MVN) --quiet --projects crds test-compile antrun:run@generate

clean:
	rm -rf target */target
