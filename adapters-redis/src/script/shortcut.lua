-- A bucket's usual case: nobody waits, the rate is unchanged, and all that is asked for is free. This stores what
-- decide.lua would, in two thirds of the time, and leaves every other key untouched for it.
--
-- It defines no function, because the server makes each one afresh for every call.

local per_micro, per_token = span, scale
local rate = format(' %.0f %.0f', per_micro, per_token)
local QUARTER = SECOND / 4

local decided = 0
for index = 1, #KEYS do
  local key, tokens = KEYS[index], struct.unpack('<d', ARGV[ASKS + index])
  local is_new, at, served, old_owed
  if tokens > 0 then
    local stored_format, kind, its_at, its_served, line, meter =
      unpack(redis.pcall('HMGET', key, 'format', 'kind', 'at', 'served', 'line', 'meter'))
    if stored_format == FORMAT and kind == KIND and line == '' then
      local its_owed, its_rate = string.match(meter or '', '(%S+)(.*)')
      if its_rate == rate then at, served, old_owed = tonumber(its_at), tonumber(its_served), tonumber(its_owed) end
    elseif stored_format == false and redis.call('EXISTS', key) == 0 then
      is_new, at, served, old_owed = true, clock, 0, 0
    end
  end

  if at and served and old_owed and clock >= at and clock > served + slack then
    local owed = math.max(old_owed - (clock - at) * per_micro, 0) + tokens * per_token
    if owed <= most * per_token then
      if is_new then redis.call('HSET', key, 'format', FORMAT, 'kind', KIND, 'served', '0', 'line', '') end
      redis.call('HSET', key, 'at', clock_text, 'meter', format('%.0f', owed) .. rate,
        'call', call, 'tokens', format('%.0f', tokens))
      -- The expiry has a second to spare, so it can stay while the time of being full keeps within one quarter.
      local full, was_full = clock + owed / per_micro, at + old_owed / per_micro
      if is_new or full - full % QUARTER ~= was_full - was_full % QUARTER then
        redis.call('PEXPIREAT', key, format('%.0f', math.ceil((full + SECOND) / 1000)))
      end
      replies[index], decided = '+', decided + 1
    end
  end
end
if decided == #KEYS then return table.concat(replies) end
