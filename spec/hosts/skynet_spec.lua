local process = require("spec.support.process")
local support = require("spec.support")

-- skynet bundles Lua 5.4 or later.
local describe_if_it_can_run = support.has_integers and describe or function() end

describe_if_it_can_run("the skynet adapter #processes", function()
  local server
  support.with_redis(function(_, started) server = started end)

  local function run(code)
    local prelude = 'local skynet, raw = require("spec.support.skynet"), require("spec.support.raw") '
    local given = { host = server.host, port = server.port }
    return process.run(prelude .. code, given, "SHIELD_LEADERBOARD_URL=" .. server.url)
  end

  it("fails only the call that is made where Lua cannot yield", function()
    local output = run([[
      skynet.start(function()
        local lb = assert(require("shield.leaderboard.skynet")())
        local function report(ok, err) print(ok, err.code, err.message:match("cannot yield")) end
        raw(given, "CLIENT", "PAUSE", 60000, "WRITE")
        table.sort({ 1, 2 }, function() report(lb:set_entry("b", "p", { score = 1 })) end)
        local ticket = must(lb.async:set_entry("b", "q", { score = 1 }))
        string.gsub("x", ".", function() report(ticket:wait()) end)
        print(skynet.count_waiting())
        raw(given, "CLIENT", "UNPAUSE")
        must(ticket:wait())
        print(lb:get_rank("b", "q"))
      end)
      skynet.run()]])
    assert.equal(("false\thandler_failed\tcannot yield\n"):rep(2) .. "0\ntrue\t1", output)
  end)

  it("serves the example, which checks its input and answers with errors that survive a message", function()
    local output = run([[
      dofile("examples/skynet/leaderboard.lua")
      skynet.start(function()
        while not skynet.handler do skynet.sleep(1) end
        for _, message in ipairs({ { "add", "ada" }, { "post", "ada" }, { "post", "", 1 }, { "top", 0 }, { "tpo" } }) do
          local ok, err = skynet.call_service(table.unpack(message))
          print(ok, ("failed: " .. err):match("^failed: [%a_]+"))
        end
        must(skynet.call_service("add", "bo", 2))
        print(#must(skynet.call_service("top", 5)))
      end)
      skynet.run()]])
    assert.equal(("false\tfailed: invalid_args\n"):rep(5) .. "1", output)
  end)
end)
