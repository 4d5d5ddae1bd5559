# A thin layer over Meson. On Debian and Ubuntu each target first installs the packages that it lacks;
# PACKAGES=true turns that off.
PREFIX ?= /usr/local
LIBDIR ?= lib
PACKAGES ?= tools/packages.sh
PYTHON ?= /usr/bin/python3
RUFF ?= ruff
JOBS ?= $(shell nproc)
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

# Unlike abspath, it keeps spaces, and takes a ~/ that the shell left alone.
absolute = $(if $1,$(shell realpath -ms -- '$(patsubst ~/%,$(HOME)/%,$1)'))

# After `sudo make install`, files of root's in build/ would stop its owner's next build.
GIVE_BACK = [ "$$(id -u)" != 0 ] || [ -O . ] || chown -R --reference=. build

C_FILES = $(wildcard src/*/*.[ch] tools/*.c schema/*.c examples/*.c bench/*.c tests/*/*.[ch])
SHELL_FILES = $(wildcard .ci/run */*.sh tests/world/install-agents packaging/debian/p*)

# One folder for each way of building.
CHECKED = -Dtests=true -Dwerror=true
SANITIZED = -Db_sanitize=address,undefined -Db_lundef=false -Db_lto=false
OPTIONS_build = --prefix='$(call absolute,$(PREFIX))' --libdir='$(LIBDIR)'
OPTIONS_build-deb = --prefix=/usr -Dstrip=true -Ddebug=false
OPTIONS_build-test = $(CHECKED)
OPTIONS_build-asan = $(CHECKED) $(SANITIZED) -Doptimization=1
OPTIONS_build-fuzz = $(CHECKED) $(SANITIZED) -Dfuzz=true -Dc_args=-fsanitize=fuzzer-no-link
# gcov writes at exit, which init and the broker cannot do. Clang's counters live in a mapped file instead.
PROFILED = -fprofile-instr-generate=$(CURDIR)/build-coverage/profiles/%c%m.profraw -fprofile-update=atomic
OPTIONS_build-coverage = -Dtests=true -Doptimization=1 -Db_lto=false -Dc_link_args=-fprofile-instr-generate \
	-Dc_args='$(PROFILED) -fcoverage-mapping -mllvm -runtime-counter-relocation -fprofile-list=$(CURDIR)/tools/covered.list'
BUILDS = build build-deb build-test build-asan build-fuzz build-coverage
build-fuzz build-coverage: export CC = clang
build-coverage: export LLVM_PROFILE_FILE = /dev/null

.PHONY: all demo agents test lint bench install uninstall deb cross coverage fuzz barriers clean $(BUILDS)
.NOTPARALLEL:

all: build

needs-%:
	@$(PACKAGES) $(subst -, ,$*)

# Sources are found by pattern, so Meson looks again each time.
$(BUILDS): needs-build
	@mkdir -p $@
	@meson setup $@ $(OPTIONS_$@) $(if $(wildcard $@/build.ninja),--reconfigure) > $@/setup.log || { cat $@/setup.log; false; }
	ninja -C $@

demo: needs-build-demo build
	@tools/namespaces.sh build/bin/ambit
	@$(PYTHON) -B tests/demo.py

agents: needs-build-demo-test
	tests/world/install-agents

test: agents build-test build-asan
	@tools/namespaces.sh build-test/bin/ambit
	PYTHON=$(PYTHON) tools/test.sh

coverage: agents needs-clang build-coverage
	PYTHON=$(PYTHON) tools/coverage.sh build-coverage 90

install: build
	DESTDIR='$(call absolute,$(DESTDIR))' meson install -C build --no-rebuild --quiet
	@$(GIVE_BACK)

# Installs into a scratch folder to learn what there is to remove.
uninstall: build
	rm -rf build/listed && meson install -C build --no-rebuild --quiet --destdir listed
	@$(GIVE_BACK)
	cd build/listed && find . ! -type d -exec sh -c 'rm -f "$$0/$$1"' '$(call absolute,$(DESTDIR))' {} \; && \
		find . -depth -type d -path '*/ambit*' -exec sh -c 'rmdir "$$0/$$1" 2> /dev/null' '$(call absolute,$(DESTDIR))' {} \;

deb: needs-deb build-deb
	rm -rf build-deb/root && meson install -C build-deb --no-rebuild --quiet --destdir root
	packaging/deb.sh build-deb

cross: needs-build-cross
	tools/cross.sh build-aarch64

lint: needs-test-lint build-test
	clang-format --dry-run -Werror $(C_FILES)
	$(RUFF) check && $(RUFF) format --check
	shellcheck $(SHELL_FILES)
	mandoc -Tlint -Wwarning man/*.[1-8]
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 4 clang-tidy --quiet -p build-test

fuzz: needs-test-clang build-fuzz
	printf '%s\n' $(FUZZ) | xargs -P $(JOBS) -n 1 tools/fuzz.sh build-fuzz $(FUZZ_SECONDS)

barriers: agents
	$(PYTHON) tests/barriers/run.py

bench: needs-build-demo-test-bench build
	tests/world/install-agents peers
	$(PYTHON) bench/run.py

clean:
	rm -rf $(BUILDS) build-aarch64
