local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, write = support.must, support.write
local ALL = { all = true }

support.on_each_deployment("a ban from a realm", function(world)
  local lb, s1, given
  before_each(function()
    lb = world.lb
    s1, given = lb:realm("s1"), { config = support.merged(world.config, { realm = "s1", command_timeout_ms = 60000 }) }
  end)

  local function status(name) return must(s1:set_entry(name, "cheat", { score = 9 })).status end

  it("holds on boards that come later, however they come", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(lb, "elsewhere", "cheat", 5, "p", 1)
    must(lb:export_board("elsewhere", path))
    must(s1:ban_player(ALL, "cheat"))

    assert.equal("banned", status("written"))
    assert.equal("banned", must(must(s1.async:set_entry("queued", "cheat", { score = 1 })):wait()).status)
    for layout, definition in pairs(support.layouts) do
      must(s1:create_board(layout, definition))
      assert.equal("banned", status(layout))
    end
    must(s1:create_board("packed", { shards = 3 }))
    must(s1:delete_board("wide"))
    must(s1:create_board("wide"))
    assert.same({ "banned", "banned", "banned" }, { status("packed"), status("wide"), status("inner:b") })
    must(s1:create_board("ladder", { ladder = true }))
    assert.equal("banned", must(s1:join_ladder("ladder", "cheat")).status)
    assert.same({ 2, { banned = 1 } }, { must(lb:merge_boards("elsewhere", "s1:merged")) })

    must(s1:import_board(path, { name = "restored" }))
    assert.same({ "p" }, support.ids(s1:top_n("restored", 5)))
    must(s1:unban_player(ALL, "cheat"))
    assert.equal(5, support.score(s1, "restored", "cheat"))
  end)

  it("is known of a board that is still to come", function()
    must(s1:ban_player(ALL, "cheat"))
    assert.same({ true, false }, { must(s1:is_banned("later", "cheat")), (must(lb:is_banned("s17:later", "cheat"))) })
    must(s1:unban_player("later", "cheat"))
    assert.equal("updated", status("later"))
  end)

  it("stays lifted on one board through an alter, until the next ban from the realm", function()
    write(s1, "b", "cheat", 1)
    must(s1:ban_player(ALL, "cheat"))
    must(s1:unban_player("b", "cheat"))
    must(s1:alter_board("b", { shards = 3 }))
    assert.same({ 1, true }, { must(s1:get_rank("b", "cheat")), (must(s1:is_banned(ALL, "cheat"))) })
    must(s1:ban_player(ALL, "cheat"))
    assert.equal(0, must(s1:get_rank("b", "cheat")))
  end)

  it("is listed in pages, and reaches a new board whole", function()
    local expected, listed, page = {}, {}, nil
    for n = 1, 300 do
      expected[n] = ("p%03d"):format(n)
      must((n % 2 == 0 and lb or s1):ban_player(ALL, expected[n]))
    end
    repeat
      page = must(s1:list_bans(ALL, { limit = 70, cursor = page and page.next }))
      listed = support.joined(listed, page.player_ids)
    until not page.next
    assert.same(expected, listed)
    must(s1:create_board("b", { shards = 4 }))
    assert.equal(300, #must(s1:list_bans("b", { limit = 1000 })).player_ids)
  end)

  -- Stalls `call` before each of its requests in turn, runs `meanwhile`, and then lets it finish or kills it.
  local function at_each_request(prepare, call, meanwhile, check)
    for at = 0, math.huge do
      for _, server in ipairs(world.servers) do
        support.raw(server, "FLUSHALL")
      end
      s1 = support.open(world.config, { command_timeout_ms = 300 }):realm("s1")
      prepare()
      local running = stepped(call, given)
      if not running:run_to(at) then return assert.is_true(running:finish() and at > 3) end
      local outcome = meanwhile()
      if at % 3 == 2 then
        running:kill()
        faults.expire_leases(world.servers)
        check(outcome, false)
      else
        check(outcome, (running:finish()))
      end
    end
  end

  for way, call in pairs({
    created = "lb:create_board('b', { shards = 3 })",
    written = "lb:set_entry('b', 'cheat', { score = 1 })",
    restored = "lb:import_board(given.path, { name = 'b' })",
  }) do
    it("that comes while a board is " .. way .. " holds there #processes", function()
      given.path = os.tmpname()
      finally(function() os.remove(given.path) end)
      write(lb, "elsewhere", "cheat", 5)
      must(lb:export_board("elsewhere", given.path))
      at_each_request(function() end, call, function()
        local ok, err = s1:ban_player(ALL, "cheat")
        return ok or support.fails("board_busy", {}, ok, err) and false
      end, function(is_banned)
        if not is_banned then must(s1:ban_player(ALL, "cheat")) end
        assert.same({ 0, "banned" }, { must(s1:get_rank("b", "cheat")), status("b") })
      end)
    end)
  end

  it("holds on a board that is made at any point of the call #processes", function()
    at_each_request(
      function() write(s1, "a", "cheat", 1) end,
      "lb:ban_player({ all = true }, 'cheat')",
      function() status("b") end,
      function(_, ok)
        if ok then assert.same({ 0, 0 }, { must(s1:count("a")), (must(s1:count("b"))) }) end
      end
    )
  end)

  it("that is lifted while a board is created is lifted there #processes", function()
    at_each_request(
      function() must(s1:ban_player(ALL, "cheat")) end,
      "lb:create_board('b', { shards = 3 })",
      function() return (s1:unban_player(ALL, "cheat")) end,
      function(is_lifted)
        if not is_lifted then must(s1:unban_player(ALL, "cheat")) end
        assert.equal("updated", status("b"))
      end
    )
  end)

  for stalled, other in pairs({ unban = "ban", ban = "unban" }) do
    it(("leaves the boards as the realm has it, when an %s meets its opposite #processes"):format(stalled), function()
      at_each_request(
        function()
          write(s1, "a", "cheat", 1)
          write(s1, { name = "b", scope = 1 }, "cheat", 1)
          must(s1[other .. "_player"](s1, ALL, "cheat"))
        end,
        ("lb:%s_player({ all = true }, 'cheat')"):format(stalled),
        function() must(s1[other .. "_player"](s1, ALL, "cheat")) end,
        function(_, ok)
          local is_banned = must(s1:is_banned(ALL, "cheat"))
          assert.is_true(ok or is_banned == (other == "ban"))
          local count = is_banned and 0 or 1
          assert.same({ count, count }, { must(s1:count("a")), (must(s1:count({ name = "b", scope = 1 }))) })
        end
      )
    end)
  end

  it("is not undone for a moment by an older unban #processes", function()
    for at = 1, math.huge do
      write(s1, "b", "cheat", 1)
      must(s1:ban_player(ALL, "cheat"))
      local unban = stepped("lb:unban_player({ all = true }, 'cheat')", given)
      unban:run_until(function() return not must(s1:is_banned(ALL, "cheat")) end)
      local is_stalled = unban:run_to(unban.sent + at)
      must(s1:ban_player(ALL, "cheat"))
      repeat
        assert.equal(0, must(s1:get_rank("b", "cheat")))
      until not unban:run_to(unban.sent + 1)
      must(unban:finish())
      must(s1:unban_player(ALL, "cheat"))
      if not is_stalled then return end
    end
  end)

  it("holds while processes ban, unban and create boards at once, and are killed #processes", function()
    local workers = process.start_many(
      4,
      [[
      for round = 1, math.huge do
        local name = given.worker .. "/" .. round
        if given.worker <= 2 then
          must(lb:create_board(name, { shards = given.worker }))
          for n = 1, 12 do
            must(lb:set_entry(name, "p" .. n, { score = n }))
          end
          print(name)
          if round > 3 then must(lb:delete_board(given.worker .. "/" .. round - 3)) end
        else
          local method = given.worker == 3 and lb.ban_player or lb.unban_player
          must(method({ all = true }, "p12"))
          must(method({ all = true }, "p11"))
        end
      end]],
      given
    )
    local function assert_hidden(last)
      for _, name in ipairs(must(s1:list_boards())) do
        for _, id in ipairs(support.ids(s1:top_n(name, 20))) do
          assert.is_true(tonumber(id:sub(2)) > last, id .. " is on " .. name)
        end
      end
    end
    for n = 1, 10 do
      assert.matches("^1/", workers[1]:line())
      must(s1:ban_player(ALL, "p" .. n))
      assert_hidden(n)
    end
    for _, worker in ipairs(workers) do
      assert.equal(137, select(2, worker:kill()))
    end
    faults.expire_leases(world.servers)
    must(s1:ban_player(ALL, "p11"))
    support.fill(s1, "last", 12)
    assert_hidden(11)
  end)
end)
