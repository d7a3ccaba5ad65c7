local process = require("spec.support.process")
local support = require("spec.support")

describe("the examples #processes", function()
  for name, expected in pairs({
    season = { "2026-W52, 8 players", "gets 300 gems", "2026-W53, 8 players" },
    results_screen = { "You rose from 139 to 29", ">  29  Racer 42", ">   1  Racer 42" },
    weekly_arena = {
      "2026-W52: settled 0",
      "2026-W53: settled 1, paid 8200 gems to 100 players",
      "2026-W53: settled 0, paid 8200",
      "last week had 250 players, this week has 0",
    },
    arena = { "Ada joins at rank 200", "of 3 opponents", "2026-12-23: paid 4800 gems to 100 players", "Ada        ↑" },
    league = { "Ada plays in bronze", "Ada plays in silver", "promoted from bronze", "Ada gets 100 gems" },
    guild_war = {
      "Wolves 1001700",
      "after the ban:       Lions 2700",
      "is a duplicate",
      "guild 3 has rank 1: 5 members",
    },
    event = {
      "the cup is not open",
      "no attempts left today",
      "best 500, 4 attempts left",
      "cup: Chen 700, Ada 500\n",
      "pays 2 players",
      "last7: Chen 700, Ada 450",
    },
    rated_season = { "6. ", "February begins with 0 players ranked", "Ada keeps", "Fang beats her" },
    servers = {
      "the rush: Fang has 900, and gets a gift",
      "Chen@s2 700, Ada@s1 500, Di@s2 400, Bo@s1 300\n",
      "player 1 of s2 gets 500 gems\nplayer 1 of s1 gets 200",
      "Ada@s1 650, Fang@s3 600, Bo@s1 200, Gao@s3 150",
      "2 entries, 2 left out\nmerged s1:   Chen 800, Ada 650, Bo 200\na late write to s2 gets period_closed",
    },
    guild_boss = { "a late hit gets period_closed", "guild 9001: member0 leads 3 members with 10000000495 damage" },
  }) do
    it(name .. " runs", function()
      local output, status = process.shell(process.lua .. " examples/" .. name .. ".lua")
      assert.equal(0, status, output)
      for _, text in ipairs(expected) do
        assert.truthy(output:find(text, 1, true), text .. " is not in:\n" .. output)
      end
    end)
  end

  describe("openresty", function()
    local lb, server, nginx
    support.with_redis(function(...)
      lb, server = ...
      nginx = require("spec.support.nginx")("examples/openresty", server.url)
    end)
    after_each(function() assert.equal("", nginx.stop()) end)

    local function send(path) return nginx.send(path) end

    it("serves a board from two workers under concurrent requests", function()
      for _ = 1, 5 do
        local replies = {}
        for n = 1, 100 do
          replies[n] = send(("/score?player=p%d&points=%d"):format(n % 4, n % 4 + 1))
        end
        for _, reply in ipairs(replies) do
          assert.equal(200, (reply()))
        end
      end
      local _, top = send("/top")()
      assert.same({ 500, 375, 250, 125 }, support.column(top, "score"))
      assert.equal(400, (send("/score?points=1")()))
      -- The master, each worker and this question.
      assert.equal(4, select(2, support.raw(server, "CLIENT", "LIST"):gsub("\n", "")))
    end)

    it("serves metrics that Prometheus accepts, of both workers", function()
      local text
      support.eventually(function()
        send("/score?player=p&points=1")()
        text = select(3, send("/metrics")())
        return select(2, text:gsub('calls_total{worker="%d",method="set_entry"}', "")) == 2
      end)
      assert.same({ "", 0 }, { process.check_metrics(text) })
    end)

    it("refuses points that are not a whole number, and lists nobody", function()
      for _, points in ipairs({ "", "&points", "&points=DNF", "&points=1&points=2", "&points=0x10", "&points=1e30" }) do
        assert.equal(400, (send("/score?player=p" .. points)()), points)
      end
      local _, top = send("/top")()
      assert.same({ 0, "array" }, { #top, getmetatable(top).__jsontype })
    end)

    it("goes on answering while requests wait for a frozen Redis", function()
      server:pause()
      finally(function() server:resume() end)
      local replies = {}
      for n = 1, 40 do
        replies[n] = send("/score?player=p&points=1")
      end
      for _ = 1, 20 do
        assert.equal(400, (send("/score")()))
      end
      support.sleep(1.2)
      server:resume()
      for _, reply in ipairs(replies) do
        assert.equal(200, (reply()))
      end
      assert.equal(40, support.score(lb, "web", "p"))
    end)
  end)
end)
