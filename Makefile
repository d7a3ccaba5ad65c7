# The interpreter to build for and to run with: lua5.1 to lua5.4, luajit, or a path.
LUA ?= lua5.4
BUSTED ?= $(shell command -v busted)

BUILD = target/lua/$(notdir $(LUA))
MODULE = $(BUILD)/shield/leaderboard/native.so
RUN = LUA_PATH='$(CURDIR)/lua/?.lua;$(CURDIR)/?.lua;$(CURDIR)/?/init.lua;;' LUA_CPATH='$(CURDIR)/$(BUILD)/?.so;;' SPEC_LUA='$(LUA)'
SOURCES = Cargo.toml Cargo.lock build.rs $(shell find src -type f)

.PHONY: demo test lint spec spec-yielding smoke module bench rock install-rock
.NOTPARALLEL:

demo:
	@LUA='$(LUA)' scripts/setup demo
	@$(MAKE) --no-print-directory module
	@$(RUN) $(LUA) examples/season.lua

test:
	@LUA='$(LUA)' scripts/setup test
	$(MAKE) lint
	cargo test --locked
	$(MAKE) spec spec-yielding

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --features lua54 -- -D warnings
	luacheck --quiet .

# SPEC takes busted's arguments: make spec SPEC=spec/write_spec.lua
spec: $(MODULE) $(BUILD)/spec_system.so target/lua/luajit/shield/leaderboard/native.so
	$(RUN) $(LUA) $(BUSTED) $(SPEC)

# The same specs through a yielding proxy, less those whose calls are made by other processes.
spec-yielding: $(MODULE) $(BUILD)/spec_system.so
	SPEC_YIELDING=1 $(RUN) $(LUA) $(BUSTED) --exclude-tags=processes $(SPEC)

# For a Lua that busted is not installed for.
smoke: $(MODULE)
	for example in examples/*.lua spec/support/smoke.lua; do $(RUN) $(LUA) $$example >/dev/null || exit; done

bench:
	@LUA='$(LUA)' scripts/setup bench
	@$(MAKE) --no-print-directory module target/lua/luajit/shield/leaderboard/native.so
	@$(RUN) $(LUA) bench/run.lua $(BENCH)

module: $(MODULE)

$(MODULE): $(SOURCES)
	scripts/build-module '$(LUA)' $@

ifneq ($(notdir $(LUA)),luajit)
# For nginx, whichever Lua runs the specs.
target/lua/luajit/shield/leaderboard/native.so: $(SOURCES)
	scripts/build-module luajit $@
endif

$(BUILD)/spec_system.so: spec/support/system.c
	$(CC) -Wall -Wextra -Werror -shared -fPIC -pthread $$(pkg-config --cflags $(notdir $(LUA))) -o $@ $<

# LuaRocks calls these two, with its own LUA, LUADIR and LIBDIR.
rock:
	scripts/build-module '$(LUA)' target/rock/native.so

install-rock:
	mkdir -p '$(LUADIR)/shield/leaderboard' '$(LIBDIR)/shield/leaderboard'
	cp lua/shield/leaderboard/*.lua '$(LUADIR)/shield/leaderboard/'
	cp target/rock/native.so '$(LIBDIR)/shield/leaderboard/'
