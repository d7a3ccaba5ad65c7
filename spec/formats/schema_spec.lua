-- Walks the table of stored keys. It reads the one in the manual, which a test in `schema.rs` holds to the code's.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stored = require("spec.support.stored")
local support = require("spec.support")

local must, raw, write = support.must, support.raw, support.write
local NOON, DAY, ERASED = 4102920000, 86400, "erased-player"

local MANUAL = process.read_file("docs/stored-format.md")
local ROWS, STATE_FIELDS = {}, {}
for part, kind, in_a_copy in MANUAL:gmatch("\n| `([%w_]+)` | (%l+) | %l+ | (%l+) |") do
  ROWS[part] = { kind = kind, is_copied = in_a_copy ~= "passing" }
end
for field in MANUAL:match("| field of `state` |(.-)\n\n"):gmatch("\n| `([%l_]+)") do
  STATE_FIELDS[field] = true
end

-- Those that only describe entries or other keys. A board that has nothing else is empty.
local MEANINGLESS_ALONE = {}
for part in
  ([[positions levels data written idle rankings periods loads clearings settlement moves replays journaled saving
    left_out team_ranks team_positions team_levels team_sums team_results result seats groups league_unfixed
    moved_to member_times]]):gmatch("%S+")
do
  MEANINGLESS_ALONE[part] = true
end

local function play(lb, board, options)
  for n, id in ipairs({ "short", "banned", "p", "q", ERASED }) do
    must(lb:set_entry(board, id, { score = n }, support.merged({ data = id, request_id = id }, options or {})))
  end
end

local function begin_payout(lb)
  local pages = 0
  local function pay()
    pages = pages + 1
    return pages < 3
  end
  support.fails("handler_failed", "", lb:settle("b", pay, { page_size = 1 }))
end

-- Together they have every key.
local SAMPLES = {
  event = {
    definition = {
      operator = "add",
      shards = 2,
      qualifying = 2,
      max_attempts = 9,
      versions = true,
      idle_s = 9 * DAY,
      profiles = true,
      journal_s = 9 * DAY,
    },
    fill = function(lb)
      play(lb, "b", { version = 1 })
      play(lb, "source")
      support.fill(lb, "source", 1500)
      support.fails("handler_failed", "", lb:merge_boards("source", "b", { on_progress = error }))
      must(lb:delete_board("source"))
      must(lb:set_profile("b", ERASED, { name = ERASED }))
      must(lb:set_profile("b", "p", { name = "Ada" }))
      must(must(lb.async:set_entry("b", "q", { score = 1 }, { version = 2 })):wait())
    end,
  },
  nightly = {
    definition = { ranking = "dense", tiebreak = "earliest", snapshots = { every = "day", top = 1, pay = true } },
    fill = function(lb)
      play(lb, "b")
      must(lb:take_snapshot("b", "first", { pay = true }))
      must(lb:set_time(NOON + DAY))
      write(lb, "b", "p", 50, ERASED, 60)
    end,
  },
  teams = {
    definition = { period = "day", teams = true, ranking = "dense", tiebreak = "earliest" },
    fill = function(lb)
      play(lb, { name = "b", scope = "red" })
      write(lb, { name = "b", scope = "blue" }, "r", 30, "s", 20, "t", 10)
      must(lb:move_entry({ name = "b", scope = "red" }, ERASED, "blue"))
      must(lb:set_data({ name = "b", teams = true }, "red", "flag"))
      must(lb:set_time(NOON + DAY))
      begin_payout(lb)
    end,
  },
  league = {
    definition = { period = "day", league = { tiers = { "low", "high" }, size = 3, promote = 1 } },
    fill = function(lb)
      play(lb, "b")
      must(lb:set_time(NOON + DAY))
      must(lb:maintain("b"))
      write(lb, "b", "p", 1, ERASED, 2)
      must(lb:set_tier("b", "q", "high"))
      must(lb:set_tier("b", ERASED, "high"))
    end,
  },
}

describe("the table of stored keys", function()
  local lb, server, servers
  support.with_redis(function(...)
    lb, server = ...
    servers = { server }
  end)

  local function build(sample)
    raw(server, "FLUSHALL")
    must(lb:set_time(NOON))
    must(lb:create_board("b", sample.definition))
    sample.fill(lb)
    must(lb:ban_player("b", "banned"))
  end

  -- A copy first builds the snapshots that are due. A rebuild comes with a new epoch.
  local function lasting()
    must(lb:maintain("b"))
    local dump = stored.dump(servers, "b", function(part) return ROWS[part].is_copied end)
    for label, members in pairs(dump) do
      -- The one has a bound for a score, and the other names the process that was paying.
      for member, value in pairs((label:find(":idle$") or label:find(":settlement:")) and members or {}) do
        members[member] = value == "done" and value or true
      end
      -- This one tells when a group was fixed, for an export that is running.
      for field in pairs(label:find(":groups:") and members or {}) do
        if field:find("^fixed:") then members[field] = true end
      end
      for field, value in pairs(label:find(":state$") and members or {}) do
        local is_lasting = field:find("^ban:") or field:find("^closed:") or field == "journal_from" and value ~= "0"
        if not is_lasting then members[field] = nil end
      end
    end
    return dump
  end

  -- Taking away a key that can store something needs a copy.
  local function rebuild(sample, options)
    local spare = sample.definition.profiles and "snapshots" or "profiles"
    must(lb:alter_board("b", support.merged(sample.definition, { [spare] = true })))
    must(lb:alter_board("b", sample.definition, support.merged({ drop = { spare } }, options or {})))
  end

  it("has a row for every key and every field of the state, and a sample here for every row", function()
    local unseen = support.merged(ROWS)
    local function look()
      local keys = stored.keys(servers, "b")
      assert.equal(#raw(server, "KEYS", "*:1:b:*") + raw(server, "EXISTS", "b") - 1, #keys)
      for _, key in ipairs(keys) do
        local members, kind = stored.members(server, key.name)
        assert.equal(ROWS[key.part] and ROWS[key.part].kind, kind, key.name)
        unseen[key.part] = nil
        for field in pairs(key.part == "state" and members or {}) do
          assert.is_true(STATE_FIELDS[field:match("^[^:]*")], field)
        end
      end
    end
    for _, sample in pairs(SAMPLES) do
      build(sample)
      look()
      rebuild(sample, { on_progress = function() look(must(lb:ban_player("b", "meanwhile"))) end })
    end
    assert.same({}, unseen)
  end)

  for name, sample in pairs(SAMPLES) do
    describe("on the " .. name .. " board", function()
      before_each(function() build(sample) end)

      it("is the same after a rebuild", function()
        local before, old_keys = lasting(), stored.keys(servers, "b")
        rebuild(sample)
        assert.is_nil(stored.difference(before, lasting()))
        for _, key in ipairs(old_keys) do
          assert.equal(key.part == "replays" and 1 or 0, raw(server, "EXISTS", key.name), key.name)
        end
      end)

      it("is the same after a backup", function()
        local before, path = lasting(), os.tmpname()
        finally(function() os.remove(path) end)
        must(lb:export_board("b", path))
        raw(server, "FLUSHALL")
        must(lb:import_board(path))
        assert.is_nil(stored.difference(before, lasting()))
      end)

      it("has nothing of an erased player, once their request ids have lapsed", function()
        must(lb:ban_player("b", ERASED))
        must(lb:erase_player(ERASED))
        local function assert_gone(is_wanted)
          for label, members in pairs(stored.dump(servers, "b", is_wanted)) do
            for member, value in pairs(members) do
              assert.is_nil((member .. tostring(value)):find(ERASED, 1, true), label)
            end
          end
        end
        assert_gone(function(part) return part ~= "requests" end)
        faults.expire_request_ids(servers)
        must(lb:maintain("b"))
        assert_gone(function() return true end)
      end)

      it("is gone when the board is deleted", function()
        must(lb:delete_board("b", { unpaid = "drop" }))
        assert.same({}, faults.remains(servers))
      end)

      it("is not replaced in silence, though it be all that the board has", function()
        local parts = {}
        for _, key in ipairs(stored.keys(servers, "b")) do
          parts[key.part] = not MEANINGLESS_ALONE[key.part] or nil
        end
        for part in pairs(parts) do
          build(sample)
          for _, key in ipairs(stored.keys(servers, "b")) do
            local stays = key.part == part or key.part == "state" or key.part == "rankings" or key.part == "periods"
            if not stays then raw(server, "DEL", key.name) end
          end
          local function count()
            local found = 0
            for _, members in pairs(stored.dump(servers, "b", function(other) return other == part end)) do
              for member in pairs(members) do
                found = found + ((part ~= "state" or member:find("^ban:")) and 1 or 0)
              end
            end
            return found
          end
          local before = count()
          local ok, err = lb:create_board("b", { fields = { "other" }, period = sample.definition.period })
          assert.same({ part, before }, { part, count() })
          assert.is_true(ok or err.code == "board_conflict", tostring(err))
        end
      end)
    end)
  end
end)
