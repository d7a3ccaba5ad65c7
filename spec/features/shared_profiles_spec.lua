local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, fails, write = support.must, support.fails, support.write
local SHARED = { profiles = "realm" }

support.on_each_deployment("a realm's profiles", function(world)
  local lb, s1, s2, path
  before_each(function()
    lb, path = world.lb, os.tmpname()
    s1, s2 = lb:realm("s1"), lb:realm("s2")
    must(s1:create_board("power", SHARED))
    write(s1, "power", "ada", 2, "bo", 1)
    must(s1:set_profile("power", "ada", { name = "Ada" }))
  end)
  after_each(function() os.remove(path) end)

  local function profile(proxy, board, id) return must(proxy:get_entry(board, id)).profile end

  it("are stored once, and shown by every kind of board that shares them", function()
    local definitions = support.merged(support.layouts, {
      ladder = { ladder = true },
      league = { period = "week", league = { tiers = { "low", "high" }, size = 5 } },
    })
    for name, definition in pairs(definitions) do
      must(s1:create_board(name, support.merged(definition, SHARED)))
      must(definition.ladder and s1:join_ladder(name, "ada") or s1:set_entry(name, "ada", { score = 1 }))
      must(s1:set_profile(name, "ada", { last = name }))
      local board, expected = { name = name, player = definition.league and "ada" }, { name = "Ada", last = name }
      assert.same(expected, profile(s1, "power", "ada"))
      for _, call in ipairs({ { "top_n", 5 }, { "around", "ada", 3 }, { "among", { "ada" } }, { "sample", {} } }) do
        assert.same(expected, must(s1[call[1]](s1, board, support.unpack(call, 2)))[1].profile, name .. call[1])
      end
    end
    assert.equal("Ada", must(s1:get_league("league", "ada")).entries[1].profile.name)
    assert.equal(1, #faults.keys(world.servers, "*:profiles"))
  end)

  it("are not those of another realm, or of a board that has its own", function()
    must(s2:create_board("power", SHARED))
    must(s1:create_board("own", { profiles = true }))
    write(s2, "power", "ada", 1)
    write(s1, "own", "ada", 1)
    assert.same({}, { profile(s2, "power", "ada"), profile(s1, "own", "ada") })
    assert.equal("realm", support.stored_definition(lb, "s1:power").profiles)
    must(lb:alter_board("s1:power", { profiles = "realm", shards = 2 }))
    assert.same({ name = "Ada" }, profile(s1, "power", "ada"))
    fails("invalid_args", 'true, false or "realm"', s1:create_board("b", { profiles = "all" }))
  end)

  it("reach the cached top of another board, a snapshot and a payout", function()
    must(s1:create_board("kills", { profiles = "realm", snapshots = true }))
    write(s1, "kills", "ada", 1)
    must(s1:take_snapshot("kills", "night"))
    must(s1:top_n("kills", 1, { cached = true }))
    must(s1:set_profile("power", "ada", { name = "Ada II" }))
    assert.equal("Ada II", must(s1:top_n("kills", 1, { cached = true }))[1].profile.name)
    assert.equal("Ada II", profile(s1, { name = "kills", snapshot = "night" }, "ada").name)
    must(s1:close_board("kills"))
    local paid
    must(s1:settle("kills", function(entries) paid = entries[1].profile end))
    assert.same({ name = "Ada II" }, paid)
  end)

  it("go into a backup for its own players, and a restore fills in only the missing", function()
    must(s1:set_profile("power", "bo", { name = "Bo" }))
    must(s1:set_profile("power", "stranger", { name = "Stranger" }))
    must(s1:ban_player("power", "bo"))
    must(s1:export_board("power", path))
    assert.is_nil(process.read_file(path):find("Stranger"))

    must(s2:create_board("kills", SHARED))
    must(s2:set_profile("kills", "ada", { title = "newer" }))
    must(s2:import_board(path, { name = "power" }))
    must(s2:unban_player("power", "bo"))
    write(s2, "kills", "bo", 1)
    assert.same({ { title = "newer" }, { name = "Bo" } }, { profile(s2, "power", "ada"), profile(s2, "kills", "bo") })
    assert.same({ name = "Ada" }, profile(s1, "power", "ada"))
  end)

  it("stay apart from other realms' through a restore under a deeper name", function()
    must(s1:export_board("power", path))
    must(lb:import_board(path, { name = "cn:s7:power" }))
    must(lb:import_board(path, { name = "cn:s8:power" }))
    must(lb:set_profile("cn:s7:power", "ada", { name = "Seven" }))
    assert.same({ name = "Ada" }, profile(lb, "cn:s8:power", "ada"))
  end)

  it("are not taken for its own by a realm whose board shares further out", function()
    must(lb:create_board("s1:wide", SHARED))
    fails("board_conflict", "further out", s1:create_board("wide", SHARED))
    fails("board_conflict", "further out", s1:alter_board("wide", SHARED))
  end)

  it("change in the order of the calls, through whichever boards", function()
    must(s1:create_board("kills", SHARED))
    local slow = { "set_data", "power", "ada", "x" }
    for round = 1, 21 do
      if round % 3 == 0 then
        must(
          s1:batch({
            slow,
            { "set_profile", "power", "ada", { n = 0 } },
            { "set_profile", "kills", "ada", { n = round } },
          })
        )
      else
        must(s1.async:set_data("power", "ada", "x"))
        must(s1.async:set_profile("power", "ada", { n = 0 }))
        must((round % 3 == 1 and s1.async or s1):set_profile("kills", "ada", { n = round }))
        must(s1:flush())
      end
      assert.equal(round, profile(s1, "power", "ada").n)
    end
  end)

  it("leave the cached top of a board that does not share them", function()
    write(s1, "plain", "ada", 1)
    must(s1:top_n("plain", 1, { cached = true }))
    must(s1:set_profile("power", "ada", { name = "Ada II" }))
    assert.equal(0, support.round_trips(s1, function() must(s1:top_n("plain", 1, { cached = true })) end))
  end)

  it("do not take in a profile for which there is no room", function()
    must(s1:create_board("own", { profiles = true }))
    must(s1:set_profile("own", "ada", { x = ("x"):rep(10000) }))
    must(s1:set_profile("power", "ada", { y = ("y"):rep(10000) }))
    fails("board_conflict", { '"ada"', "16384" }, s1:alter_board("own", SHARED))
    must(s1:set_profile("power", "ada", { x = ("y"):rep(10000) }, { replace = true }))
    must(s1:alter_board("own", SHARED))
  end)

  it("go with the last board that shares them", function()
    must(s1:create_board("kills", SHARED))
    must(s1:delete_board("power"))
    write(s1, "kills", "ada", 1)
    assert.same({ name = "Ada" }, profile(s1, "kills", "ada"))
    must(s1:delete_board("kills"))
    assert.same({}, faults.remains(world.servers))
  end)

  for layout, definition in pairs(support.layouts) do
    it("take in those of a " .. layout .. " board that is altered, and keep their own keys", function()
      must(s1:create_board("own", support.merged(definition, { profiles = true })))
      support.fill(s1, "own", 300)
      for n = 1, 300 do
        must(s1.async:set_profile("own", "p" .. n, { n = n }))
      end
      must(s1:set_profile("own", "ada", { name = "Old", avatar = 7 }))
      must(s1:alter_board("own", support.merged(definition, SHARED)))
      assert.same({ name = "Ada", avatar = 7 }, profile(s1, "power", "ada"))
      for _, entry in ipairs(must(s1:top_n("own", 300))) do
        assert.same({ n = entry.fields.score }, entry.profile)
      end
      assert.equal(1, #faults.keys(world.servers, "*:profiles"))
    end)
  end

  it("are left only by a board that names them in drop", function()
    fails("board_conflict", "profiles", s1:alter_board("power", { profiles = true }))
    fails("board_conflict", "profiles", s1:alter_board("power", {}))
    must(s1:alter_board("power", { profiles = "realm", shards = 3 }))
    assert.same({ name = "Ada" }, profile(s1, "power", "ada"))
    must(s1:alter_board("power", { profiles = true, shards = 3 }, { drop = { "profiles" } }))
    assert.same({}, faults.keys(world.servers, "*:profiles"))
  end)

  -- Its definition says that it shares, and Ada's profile is still its own.
  local function half_share(realm, name, own)
    local proxy = lb:realm(realm)
    must(proxy:create_board(name, { profiles = true }))
    write(proxy, name, "ada", 1)
    must(proxy:set_profile(name, "ada", own))
    local given = { config = world.config, realm = realm, name = name }
    local job = stepped("lb:realm(given.realm):alter_board(given.name, { profiles = 'realm' })", given)
    job:run_until(function() return support.stored_definition(proxy, name).profiles == "realm" end)
    job:kill()
  end

  it("are whole in a backup of a board whose alter was cut short #processes", function()
    half_share("s1", "own", { name = "Old", avatar = 7 })
    must(s1:export_board("own", path))
    must(s2:import_board(path, { name = "own" }))
    assert.same({ name = "Ada", avatar = 7 }, profile(s2, "own", "ada"))
  end)

  -- One of them is merged before the board that brings the realm's profiles, and one after.
  for _, name in ipairs({ "arena", "wealth" }) do
    it("are merged whole from " .. name .. ", whose alter was cut short #processes", function()
      half_share("s1", name, { name = "Old", avatar = 7 })
      must(lb:merge_realms({ "s1" }, "s2"))
      assert.same({ name = "Ada", avatar = 7 }, profile(s2, "power", "ada"))
    end)

    it("keep the target's keys in a merge into " .. name .. ", whose alter was cut short #processes", function()
      half_share("s2", name, { name = "The target's" })
      must(lb:merge_realms({ "s1" }, "s2", { same_players = true }))
      assert.same({ name = "The target's" }, profile(s2, name, "ada"))
    end)

    it("keep their values when a merge brings them those of " .. name, function()
      must(s1:create_board(name, { profiles = true }))
      must(s1:set_profile(name, "ada", { name = "Old", avatar = 7 }))
      must(s2:create_board(name, SHARED))
      must(lb:merge_realms({ "s1" }, "s2"))
      assert.same({ name = "Ada", avatar = 7 }, profile(s2, "power", "ada"))
    end)
  end

  it("give nothing to a merged player who only had the same id as one of theirs", function()
    must(lb:create_board("s1:all", SHARED))
    must(lb:set_profile("s1:all", "cy", { name = "Of the target" }))
    must(s2:create_board("all", { profiles = true }))
    write(s2, "all", "cy", 1)
    must(s2:set_profile("all", "cy", { avatar = 7 }))
    must(lb:merge_realms({ "s2" }, "s1", { map_id = function(id) return "s2/" .. id end }))
    assert.same({ avatar = 7 }, profile(lb, "s1:all", "s2/cy"))
  end)

  it("lose an erased player, unless the erasure names its boards", function()
    must(s1:erase_player("ada", { boards = { "power" } }))
    write(s1, "power", "ada", 2)
    assert.same({ name = "Ada" }, profile(s1, "power", "ada"))
    must(lb:erase_player("ada"))
    assert.same({}, faults.keys(world.servers, "*:profiles"))
  end)
end)
