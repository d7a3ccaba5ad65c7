local faults = require("spec.support.faults")
local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")

local must, fails, write, ids = support.must, support.fails, support.write, support.ids
local ALL = { all = true }

support.on_each_deployment("a realm", function(world)
  local lb, s1, s17
  before_each(function()
    lb = world.lb
    s1, s17 = lb:realm("s1"), lb:realm("s17")
  end)

  it("refuses a bad name, and says why", function()
    fails("invalid_args", "1 to 512 bytes", lb:realm(""))
    fails("invalid_args", "1 to 512 bytes", lb:realm(("r"):rep(513)))
    fails("invalid_args", "too long", lb:realm(("r"):rep(300)):realm(("r"):rep(300)))
    fails("invalid_args", "library's own keys", lb:realm("__slb"))
    for _, name in ipairs({ "s1:", ":s1", "a::b" }) do
      fails("invalid_args", "colon with no name", lb:realm(name))
    end
    for _, name in ipairs({ {}, true, 1.5, print }) do
      fails("invalid_args", "realm", lb:realm(name))
    end
    fails("invalid_args", "realm", lb:realm())
    fails("invalid_args", "1 to 509 bytes", s1:create_board(("n"):rep(510)))
    fails("invalid_args", "1 to 509 bytes", s1:count(""))
    fails("invalid_args", "all takes only true", s1:ban_player({ all = false }, "p"))
    fails("invalid_args", "name", s1:ban_player({ all = true, name = "b" }, "p"))
    local proxy, err = redis(support.merged(world.config, { realm = "s1:" }))
    fails("invalid_config", { "realm", "colon" }, proxy ~= nil, err)
  end)

  it("may be a setting of the instance, within which realms nest", function()
    local own = support.open(world.config, { realm = "cn" })
    write(own, "b", "p", 1)
    write(own:realm(7), "b", "q", 2)
    assert.same({ "cn:7:b", "cn:b" }, must(lb:list_boards()))
    assert.same({ "7:b", "b" }, must(own:list_boards()))
    assert.same({ "q", "p" }, ids(own:top_n({ name = "b", realms = { "cn", "cn:7" } }, 5)))
  end)

  it("holds a ZSET that Shield's plugin has written under its name", function()
    write(support.open(world.config, { compat = "shield" }), "s1:b", "p", 7, "cheat", 9)
    must(s1:ban_player(ALL, "cheat"))
    must(s1:create_board("b"))
    assert.same({ "p" }, ids(s1:top_n("b", 5)))
    must(s1:unban_player(ALL, "cheat"))
    assert.equal(9, support.score(s1, "b", "cheat"))
  end)

  it("keeps queued calls and batches within it", function()
    must(s1.async:set_entry("b", "p", { score = 1 }))
    must(lb.async:realm("s17"):set_entry("b", "p", { score = 2 }))
    must(lb:flush())
    must(s1:batch({ { "set_entry", "b", "q", { score = 3 } } }))
    assert.same({ { "q", "p" }, { "p" } }, { ids(lb:top_n("s1:b", 5)), (ids(lb:top_n("s17:b", 5))) })
  end)

  it("gives names as they are within it", function()
    for _, realm in ipairs({ s1, s17 }) do
      write(realm, "b", "p", 1)
      must(realm:close_board("b"))
    end
    assert.equal("b", must(s1:find_player("p"))[1].board)
    assert.equal(1, must(s1:erase_player("p", { boards = { "b" } })))
    assert.equal(1, must(s17:count("b")))
  end)

  it("gives a player of two realms two grant ids, which are those of the full names", function()
    local grants = {}
    for _, case in ipairs({ { s1, "b" }, { s17, "b" }, { lb, "s17:b" } }) do
      local proxy, name = case[1], case[2]
      proxy:set_entry(name, "p", { score = 1 })
      must(proxy:close_board(name))
      proxy:settle(name, function(entries)
        table.insert(grants, entries[1].grant_id)
        error("not now")
      end)
    end
    assert.same({ true, false }, { grants[2] == grants[3], grants[1] == grants[2] })
  end)

  it("restores another realm's backup only under a name of its own", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(s17, "b", "p", 1)
    must(s17:export_board("b", path))
    must(s17:delete_board("b"))
    fails("invalid_args", { "s17:b", "not in realm" }, s1:import_board(path))
    must(s1:import_board(path, { name = "b" }))
    must(s17:import_board(path))
    assert.same({ "s17:b", "s1:b" }, must(lb:list_boards()))
  end)

  it("erases up to 10,000 players in one call", function()
    local players = {}
    for n = 1, 10001 do
      players[n] = "p" .. n
    end
    support.fill(s1, "b", 300)
    write(s1, "b", "stays", 1)
    fails("invalid_args", "10000", s1:erase_player(players))
    fails("invalid_args", "player_id[2]", s1:erase_player({ "p1", "" }))
    assert.equal(0, must(s1:erase_player({})))
    players[10001] = nil
    assert.same({ 300, { "stays" } }, { must(s1:erase_player(players)), (ids(s1:top_n("b", 5))) })
  end)

  it("counts every erased entry, however much work a board is", function()
    for _, size in ipairs({ 40, 100, 600 }) do
      local players = {}
      must(s1:create_board("b", { snapshots = {} }))
      for n = 1, size do
        players[n] = "p" .. n
        support.write(s1, { name = "b", scope = n }, "everywhere", 1)
      end
      assert.equal(size, must(s1:erase_player("everywhere")))
      must(s1:delete_board("b"))
      must(s1:create_board("b", { snapshots = {} }))
      support.fill(s1, "b", size)
      assert.equal(size, must(s1:erase_player(players)))
    end
  end)

  it("erases the bans of all the players in a list", function()
    write(s1, "b", "stays", 1)
    for _, player in ipairs({ "p1", "p2", "p3" }) do
      must(s1:ban_player("b", player))
    end
    must(s1:erase_player({ "p1", "p2", "p3" }))
    assert.same({}, must(s1:list_bans("b")).player_ids)
  end)

  it("reverts a player on every board with a journal, and names the others that have them", function()
    must(lb:set_time(1798027200))
    for _, name in ipairs({ "s1:kept", "s1:also", "s17:kept" }) do
      must(lb:create_board(name, { journal_s = 86400 }))
      write(lb, name, "cheat", 1)
    end
    write(s1, "plain", "cheat", 1)
    write(s1, "other", "honest", 1)
    must(lb:set_time(1798027300))
    for _, name in ipairs({ "s1:kept", "s1:also", "s17:kept" }) do
      write(lb, name, "cheat", 999)
    end
    local changes, unreached = must(s1:revert_player(ALL, "cheat", 1798027250, { preview = true }))
    assert.same({ { "also", "kept" }, { "plain" } }, { support.column(changes, "board"), unreached })
    assert.same({ 2, { "plain" } }, { must(s1:revert_player(ALL, "cheat", 1798027250)) })
    assert.same({ 1, 999 }, { support.score(s1, "kept", "cheat"), support.score(s17, "kept", "cheat") })
    assert.same({ 1 }, { must(s17:revert_player(ALL, "cheat", 1798027250)) })
  end)

  it("is covered in as few round trips beside other realms as alone", function()
    local function create(realm)
      for n = 1, 25 do
        must(realm:create_board("b" .. n, { period = n % 2 == 0 and "week" or nil, profiles = "realm" }))
        write(realm, "b" .. n, "p", 1)
      end
    end
    local function costs()
      -- Never a yielding one: the queue sends to each node when that is free, so its count varies.
      local counts, proxy = {}, require("shield.leaderboard.redis")(world.config):realm("s1")
      must(proxy:find_player("nobody"))
      for index, call in ipairs({
        { "list_boards" },
        { "maintain" },
        { "find_player", "p" },
        { "ban_player", ALL, "p" },
        { "unban_player", ALL, "p" },
        { "erase_player", "nobody" },
      }) do
        must(proxy[call[1]](proxy, support.unpack(call, 2)))
        counts[index] = support.round_trips(proxy, function() must(proxy[call[1]](proxy, support.unpack(call, 2))) end)
      end
      return counts
    end
    create(s1)
    local alone = costs()
    for n = 10, 19 do
      create(lb:realm("s" .. n))
    end
    assert.same(alone, costs())
    assert.is_true(math.max(support.unpack(alone)) <= 12, table.concat(alone, " "))
  end)

  it("takes over the list of boards that formats 1 and 2 kept", function()
    write(s1, "b", "p", 1)
    write(s17, "b", "p", 1)
    local list = faults.keys(world.servers, "*}:names")[1]
    support.raw(list.server, "DEL", list.name)
    support.raw(list.server, "SADD", "__slb:boards", "s1:b", "s17:b", "s1:gone")
    assert.same({ "b" }, must(s1:list_boards()))
    must(s1:maintain())
    assert.same({}, faults.keys(world.servers, "__slb:boards"))
    assert.same({ "s17:b", "s1:b" }, support.raw(list.server, "ZRANGE", list.name, 0, -1))
  end)

  it("serves Shield's seven methods, with compat and without", function()
    for name, settings in pairs({ s2 = {}, s3 = { compat = "shield" } }) do
      local own = support.open(world.config, support.merged(settings, { realm = name }))
      must(own:create_board("lb:global", { fields = { { name = "score" }, { name = "level" } } }))
      for score, id in ipairs({ "gone", "p", "q" }) do
        must(own:set_entry("lb:global", id, { score = score, level = 47 }))
      end
      must(own:remove_entry("lb:global", "gone"))
      assert.same({ "q", "p" }, ids(own:top_n("lb:global", 5)))
      assert.equal(0, must(own:get_rank("lb:global", "gone")))
      assert.same({ score = 2, level = 47 }, must(own:get_entry("lb:global", "p")).fields)
      assert.equal(name .. ":lb:global", faults.keys(world.servers, "s*")[1].name)
      must(own:delete_board("lb:global"))
      assert.same({}, faults.remains(world.servers))
    end
  end)

  it("is what the command line's --realm picks #processes", function()
    local settings = { instances = { { id = "r", package = "leaderboard.redis", config = world.config } } }
    settings.bindings = { ["leaderboard.default"] = "r" }
    local config = process.write_file(require("dkjson").encode({ plugins = settings }))
    finally(function() os.remove(config) end)
    local function run(words)
      return process.shell(("%s --config %s --format csv %s"):format(process.command_line(), config, words))
    end
    write(s1, "b", "p", 1)
    write(s17, "b", "p", 2)
    assert.matches('1,"p",2$', (run("top b --realm s17")))
    assert.matches('\n"b"$', (run("boards --realm s1")))
    assert.equal(0, select(2, run("show b --realm s1")))
    assert.equal(0, select(2, run("ban --all-boards p --realm s1")))
    assert.same({ true, false }, { must(s1:is_banned(ALL, "p")), (must(s17:is_banned("b", "p"))) })
    assert.equal(0, select(2, run("unban --all-boards p --realm s1")))
    assert.equal(3, select(2, run("unban --all-boards p --realm s1")))
    local output, status = run("boards --realm s1:")
    assert.same({ true, 2 }, { output:find("colon") ~= nil, status })
  end)
end)
