-- Reads the arguments and the stored hash. A meter follows (bucket.lua or window.lua), and then decide.lua.
-- Before this come KIND and `clock`, the server's time. All times are microseconds, and all numbers are whole.

local FORMAT = '1'
local key, instance, call = KEYS[1], ARGV[1], ARGV[1] .. ':' .. ARGV[2]
local most, span, scale = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local hold, slack = tonumber(ARGV[6]), tonumber(ARGV[7])
local unused_call, unused = instance .. ':' .. ARGV[8], tonumber(ARGV[9])
local unlisted, waiting_runs = tonumber(ARGV[10]), tonumber(ARGV[11])
local FIRST_RUN = 12

local function conflict(what)
  error({ err = 'PACELINE ' .. what })
end

-- Lua's own conversion to text keeps only 14 digits.
local function text(number)
  return string.format('%.0f', number)
end

local format, kind, stored_at, served, last_call, last_tokens, stored_line, stored_meter =
  unpack(redis.call('HMGET', key, 'format', 'kind', 'at', 'served', 'call', 'tokens', 'line', 'meter'))
if format and format ~= FORMAT then
  conflict('format ' .. format .. ', where this version reads ' .. FORMAT)
elseif not (format and kind) then
  if redis.call('EXISTS', key) == 1 then conflict('a hash that is not a quota') end
elseif kind ~= KIND then
  conflict('a ' .. kind .. ', not a ' .. KIND)
end

-- Time stands still while the clock is behind a reading that it has given.
stored_at = tonumber(stored_at) or clock
local now = math.max(clock, stored_at)
served = tonumber(served) or 0

-- The instances that wait, in order. One that has missed its turn loses its place.
local line = {}
for id, cost, its_most, lapses in string.gmatch(stored_line or '', '(%x+) (%d+) (%d+) (%d+);') do
  if tonumber(lapses) >= now then
    line[#line + 1] = { id = id, cost = tonumber(cost), most = tonumber(its_most), lapses = tonumber(lapses) }
  end
end

local function meter_numbers(missing)
  local a, b, c = string.match(stored_meter or missing, '(%S+) (%S+) (%S+)')
  return tonumber(a), tonumber(b), tonumber(c)
end

local meter = {}
