-- The files in `spec/fixtures` stand for users' data. If a spec on them fails, mend the code or add a migration.
local faults = require("spec.support.faults")
local assert = require("luassert")
local busted = require("busted")
local pay_everything = require("spec.support.pay_everything")
local process = require("spec.support.process")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local sources = {}

function sources.dump(folder, server)
  server:kill()
  process.write_file(process.read_file(folder .. "dump.rdb"), server.dir .. "/dump.rdb")
  server:restart()
end

function sources.backups(folder, _, lb)
  for path in process.shell("ls " .. folder .. "*.jsonl"):gmatch("%S+") do
    support.must(lb:import_board(path))
  end
end

-- Runs `body(source, open)` as a block for the dump, and as another for the backups. `open` takes a function that
-- is given the proxy and the server. `wind_up` finishes what would else keep a board from being paid.
return function(format, recorded_at, body, wind_up)
  wind_up = wind_up or function() end
  for source, restore in pairs(sources) do
    busted.describe(("format %d, opened from its %s,"):format(format, source), function()
      local lb, server
      local function open()
        local started = testing.start()
        local proxy = support.open(started.config, { strict = true })
        support.must(proxy:set_time(recorded_at))
        restore(("spec/fixtures/format-%d/"):format(format), started, proxy)
        return proxy, started
      end

      -- The file has what a release delivered from the dump: commit 10f61a8, or for format 3 version 0.3.0.
      busted.it("pays everything under the grant ids that the release gave", function()
        local own, own_server = open()
        faults.expire_leases({ own_server })
        wind_up(own)
        local paid, released = pay_everything(own), {}
        own_server:stop()
        for line in io.lines(("spec/fixtures/grant-ids-of-format-%d.txt"):format(format)) do
          local debt, id = line:match("(.*) (%x+)")
          released[debt] = id
        end
        -- A backup of format 1 does not know how far an unfinished payout had come.
        for debt in pairs(format == 1 and source == "backups" and paid or {}) do
          if debt:find("^weekly|") and not released[debt] then paid[debt] = nil end
        end
        assert.same(released, paid)
      end)

      body(source, function(receive)
        busted.lazy_setup(function()
          lb, server = open()
          receive(lb, server)
        end)
        busted.lazy_teardown(function() server:stop() end)
      end)

      if format < 3 then
        busted.it("is in format 3 once it is written, which earlier releases refuse", function()
          for _, name in ipairs(support.must(lb:list_boards())) do
            support.must(lb:ban_player(name, "nobody"))
          end
          for _, root in ipairs(support.raw(server, "KEYS", "*:root")) do
            assert.matches('"format":3', support.raw(server, "GET", root))
          end
        end)
      end

      busted.it("leaves no key when its boards are deleted", function()
        for _, name in ipairs(support.must(lb:list_boards())) do
          support.must(lb:delete_board(name, { unpaid = "drop" }))
        end
        assert.same({}, faults.remains({ server }))
      end)
    end)
  end
end
