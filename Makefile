# The interpreter to build for and to run with: lua5.1 to lua5.4, luajit, or a path.
LUA ?= lua5.4
# The Lua inside the Shield plugin, which must be the host's: 5.5 or 5.4.
LUA_VERSION ?= 5.5
BUSTED ?= $(shell command -v busted)

# The specs run on a build that is quick to make again. With BUILD_PROFILE=release they run on the one that users get.
export BUILD_PROFILE ?= $(if $(filter test searches spec spec-yielding interruptions smoke,$(MAKECMDGOALS)),quick,release)
OUT = $(if $(filter release,$(BUILD_PROFILE)),target,target/built-$(BUILD_PROFILE))
CARGO_OUT = $(or $(CARGO_TARGET_DIR),target)/$(BUILD_PROFILE)

BUILD = $(OUT)/lua/$(notdir $(LUA))
MODULE = $(BUILD)/shield/leaderboard/native.so
NGINX_MODULE = $(OUT)/lua/luajit/shield/leaderboard/native.so
RUN = LUA_PATH='$(CURDIR)/lua/?.lua;$(CURDIR)/?.lua;$(CURDIR)/?/init.lua;;' LUA_CPATH='$(CURDIR)/$(BUILD)/?.so;;' \
	SPEC_LUA='$(LUA)' SPEC_BUILT='$(CURDIR)/$(OUT)'
SPECS = scripts/specs $(LUA) $(BUSTED) --
SPEC_SUPPORT = $(BUILD)/spec_system.so target/spec_preload.so
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CLI = $(OUT)/bin/shield-leaderboard
PLUGIN = $(OUT)/plugins/leaderboard.redis
SOURCES = Cargo.toml Cargo.lock build.rs core/Cargo.toml core/redis-5.lua $(wildcard core/build/*) $(shell find src -type f)

# Where scripts/setup puts redis-server on a system that has none.
export PATH := $(PATH):$(CURDIR)/target/tools/bin

.PHONY: plugin plugin-host cli nginx-module fuzz demo test searches unit lint spec spec-yielding interruptions smoke scripts module bench dist skynet rock install-rock
.NOTPARALLEL:

demo:
	@LUA='$(LUA)' scripts/setup demo
	@$(MAKE) --no-print-directory module
	@$(RUN) $(LUA) examples/season.lua
	@$(RUN) $(LUA) examples/league.lua

# The two builds go side by side, since each leaves a core idle for a while.
test:
	@LUA='$(LUA)' scripts/setup test
	$(MAKE) lint unit & checks=$$!; $(MAKE) module cli nginx-module plugin-host; built=$$?; wait $$checks && exit $$built
	MODEL_SEEDS=4 $(MAKE) spec SPEC=--exclude-tags=long
	$(MAKE) spec-yielding SPEC='spec/features --exclude-tags=long'

# What `make test` leaves out.
searches:
	$(MAKE) spec SPEC='spec/model spec/api/tolerance_spec.lua'
	$(MAKE) spec-yielding SPEC='$(filter-out spec/features,$(wildcard spec/*))'

unit:
	cargo test --locked --package shield-leaderboard-core

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets --features module,lua54,cli -- -D warnings
	cargo clippy --locked --all-targets --features plugin,lua55,cli -- -D warnings
	luacheck --quiet .

# SPEC takes files, folders and busted's options: make spec SPEC=spec/api/write_spec.lua
# A spec that needs the command, the plugin or nginx's module makes that itself.
spec: $(MODULE) $(SPEC_SUPPORT)
	$(RUN) $(SPECS) $(SPEC)

# The same specs through a yielding proxy, less those whose calls are made by other processes.
spec-yielding: $(MODULE) $(SPEC_SUPPORT)
	SPEC_YIELDING=1 $(RUN) $(SPECS) --exclude-tags=processes $(SPEC)

# Every job of several steps, with every fault, at each of its requests. `make spec` tries a sample.
interruptions: $(MODULE) $(SPEC_SUPPORT)
	INTERRUPTIONS=all $(RUN) $(SPECS) spec/faults/interruption_spec.lua $(SPEC)

# Writes core/composed anew.
scripts:
	UPDATE_SCRIPTS=1 cargo test --locked --package shield-leaderboard-core --lib core_composed

# For a Lua that busted is not installed for.
smoke: $(MODULE)
	for example in examples/*.lua spec/support/smoke.lua; do $(RUN) $(LUA) $$example >/dev/null || exit; done

bench:
	@LUA='$(LUA)' scripts/setup bench
	@mkdir -p target/tools/peer && cp bench/peer/package.json target/tools/peer
	@npm install --prefix target/tools/peer --silent --ignore-scripts
	@$(MAKE) --no-print-directory module nginx-module plugin-host
	@$(RUN) $(LUA) bench/run.lua $(BENCH)

# The parsers are safe Rust, so coverage is all that libFuzzer needs, and stable Rust will do. With a named target, the
# flags leave the build scripts alone.
FUZZ_SECONDS ?= 180
FUZZ_FLAGS = --cfg fuzzing -Cdebug-assertions -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
	$(addprefix -Cllvm-args=-sanitizer-coverage-,inline-8bit-counters pc-table trace-compares)
HOST = $(shell rustc --print host-tuple)
fuzz:
	cp Cargo.lock fuzz/
	RUSTFLAGS='$(FUZZ_FLAGS)' cargo build --release --manifest-path fuzz/Cargo.toml --target $(HOST) --target-dir fuzz/target
	for parser in $(or $(PARSER),$(notdir $(wildcard fuzz/seeds/*))); do mkdir -p fuzz/corpus/$$parser fuzz/artifacts; \
		PARSER=$$parser fuzz/target/$(HOST)/release/parser fuzz/corpus/$$parser fuzz/seeds/$$parser \
		-artifact_prefix=fuzz/artifacts/$$parser- -max_total_time=$(FUZZ_SECONDS) -timeout=5 || exit; done

module: $(MODULE)
nginx-module: $(NGINX_MODULE)
cli: $(CLI)

$(MODULE): $(SOURCES)
	scripts/build-module '$(LUA)' $@

ifneq ($(notdir $(LUA)),luajit)
# For nginx, whichever Lua runs the specs.
$(NGINX_MODULE): $(SOURCES)
	scripts/build-module luajit $@
endif

$(BUILD)/spec_system.so: spec/support/system.c
	$(CC) -Wall -Wextra -Werror -shared -fPIC -pthread $$(pkg-config --cflags $(notdir $(LUA))) -o $@ $<

target/spec_preload.so: spec/support/preload.c
	$(CC) -Wall -Wextra -Werror -shared -fPIC -o $@ $< -ldl

$(CLI): $(SOURCES)
	cargo build --locked --profile $(BUILD_PROFILE) --bin shield-leaderboard --features module,lua54,cli
	mkdir -p $(@D) && rm -f $@ && cp $(CARGO_OUT)/shield-leaderboard $@

$(OUT)/plugin-%.so: $(SOURCES) $(wildcard lua/shield/leaderboard/*.lua)
	cargo build --locked --profile $(BUILD_PROFILE) --package shield-leaderboard --lib --features plugin,lua$(subst .,,$*),cli
	mkdir -p $(@D) && cp $(CARGO_OUT)/libshield_leaderboard.$(if $(filter Darwin,$(shell uname)),dylib,so) $@

plugin: $(OUT)/plugin-$(LUA_VERSION).so
	rm -rf $(PLUGIN) && mkdir -p $(PLUGIN)/bin $(PLUGIN)/include
	cp $< $(PLUGIN)/bin/libshield_leaderboard_redis.so
	sed 's/: VERSION/: $(VERSION)/' plugin/manifest.yaml >$(PLUGIN)/manifest.yaml
	cp plugin/shield_leaderboard.h $(PLUGIN)/include/

# Stands in for Shield: it loads the package, and has Lua linked statically and not exported. That Lua is built from
# the sources that cargo fetched for the plugin, since no system package has a static 5.5.
LUA_CRATE = $(shell cargo metadata --locked --format-version 1 --features plugin | grep -o '/[^"]*/lua-src-[^/"]*/Cargo.toml')
LUA_SOURCES = $(wildcard $(dir $(LUA_CRATE))lua-$(1).*)
HOST_LUA = $(call LUA_SOURCES,$(LUA_VERSION))
plugin-host: plugin $(OUT)/plugin-host-$(LUA_VERSION)
	ln -sf plugin-host-$(LUA_VERSION) $(OUT)/plugin-host

$(OUT)/plugin-host-$(LUA_VERSION): $(wildcard spec/plugin/*.[ch]) plugin/shield_leaderboard.h Cargo.lock
	$(CC) -O1 -g -Wall -Wextra -Werror -pthread -DLUA_USE_LINUX -Iplugin -I$(HOST_LUA) -o $@ \
		-DPLUGIN='"$(PLUGIN)/bin/libshield_leaderboard_redis.so"' spec/plugin/*.c $(HOST_LUA)/*.c -lm -ldl

# A host for the specs that load a build into the wrong Lua.
target/other-lua-%: spec/support/other_lua.c spec/plugin/host.h Cargo.lock
	$(CC) -Wall -Wextra -Werror -rdynamic -DLUA_USE_LINUX -Iplugin -I$(call LUA_SOURCES,$*) -o $@ $< \
		$(call LUA_SOURCES,$*)/*.c -lm -ldl

# A release in target/dist. `scripts/check-dist` runs it.
DIST ?= source linux windows
dist:
	@scripts/setup dist
	scripts/dist $(DIST)

# Builds for the Lua in a skynet that has been built, and installs where its default paths look.
skynet:
	@test -x '$(SKYNET)/3rd/lua/lua' || { echo "Build skynet first, and then: make skynet SKYNET=its/folder" >&2; exit 1; }
	$(MAKE) rock install-rock LUA='$(SKYNET)/3rd/lua/lua' LUADIR='$(SKYNET)/lualib' LIBDIR='$(SKYNET)/luaclib' BINDIR='$(SKYNET)'

# LuaRocks calls these two, with its own LUA, LUADIR, LIBDIR and BINDIR.
rock: $(CLI)
	scripts/build-module '$(LUA)' target/rock/native.so

install-rock:
	mkdir -p '$(LUADIR)/shield/leaderboard' '$(LIBDIR)/shield/leaderboard' '$(BINDIR)'
	cp $(CLI) '$(BINDIR)/'
	cp lua/shield/leaderboard/*.lua '$(LUADIR)/shield/leaderboard/'
	cp target/rock/native.so '$(LIBDIR)/shield/leaderboard/'
