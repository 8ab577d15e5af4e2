-- A wide, nested event from a web shop: about 50 values in objects three deep, an array of objects, and arrays of text.
-- A visitor's session lasts about 20 events, among some thousands of others. Its traits follow from `who`.
WITH
  intDiv(n, 50000) * 2500 + toUInt64(dice(n, 1) * 2500) AS visit,
  skewed(visit, 2, 2000000) AS who,
  skewed(who, 3, 400) AS town,
  skewed(who, 4, 60) AS gadget,
  skewed(n, 5, 20000) AS shown,
  skewed(visit, 6, 40) AS promotion,
  ['shoes', 'kitchen', 'garden', 'books', 'toys', 'audio', 'sports', 'beauty', 'tools', 'pets'] AS departments,
  ['Chrome', 'Safari', 'Firefox', 'Edge', 'Opera'][1 + gadget % 5] AS browser_name,
  ['Android', 'iOS', 'Windows', 'macOS', 'Linux'][1 + intDiv(gadget, 5) % 5] AS system_name,
  concat(toString(140 - skewed(who, 7, 12)), '.0') AS browser_version
SELECT
  toInt64(n) AS id,
  fromUnixTimestamp64Milli(toInt64(1767225600000 + n / 6 - skewed(n, 8, 2000)), 'UTC') AS ts,
  toString(reinterpretAsUUID(sipHash128(n))) AS event_id,
  ['page_view', 'scroll', 'click', 'search', 'add_to_cart', 'checkout', 'purchase'][1 + skewed(n, 9, 7)] AS action,
  lower(hex(sipHash64(visit))) AS session_id,
  concat('4.', toString(31 - skewed(visit, 10, 5)), '.0') AS app_version,
  toBool(dice(visit, 11) < 0.02) AS is_bot,
  toInt32(if(dice(n, 12) < 0.985, 200, [404, 500, 503][1 + skewed(n, 13, 3)])) AS status,
  if(action = 'search', concat(departments[1 + shown % 10], ' ', ['sale', 'new', 'gift', 'best'][1 + shown % 4]), NULL)
    AS search_terms,
  CAST((
    who, if(dice(who, 14) < 0.4, NULL, concat('user', toString(who), '@example.com')),
    ['free', 'plus', 'business'][1 + skewed(who, 15, 3)], skewed(who, 16, 3000), dice(who, 17) < 0.7,
    arrayMap(i -> concat('segment-', toString(skewed(who, 100 + i, 50))), range(skewed(who, 18, 5)))
  ), 'Tuple(id Int64, email Nullable(String), plan String, days_known Int32, consent Bool, segments Array(String))')
    AS user,
  CAST((
    ['phone', 'desktop', 'tablet'][1 + gadget % 3], (system_name, toString(10 + gadget % 8)),
    (browser_name, browser_version), ([390, 1920, 820][1 + gadget % 3], [844, 1080, 1180][1 + gadget % 3]),
    ['en-US', 'de-DE', 'pt-BR', 'ja-JP', 'hi-IN', 'fr-FR'][1 + town % 6],
    concat('Mozilla/5.0 (', system_name, ' ', toString(10 + gadget % 8), ') AppleWebKit/537.36 (KHTML, like Gecko) ',
           browser_name, '/', browser_version)
  ), 'Tuple(kind String, os Tuple(name String, version String), browser Tuple(name String, version String),
            screen Tuple(width Int32, height Int32), locale String, user_agent String)') AS device,
  CAST((
    IPv4NumToString(toUInt32(cityHash64(who))), ['US', 'DE', 'BR', 'JP', 'IN', 'FR'][1 + town % 6],
    concat('Town ', toString(town)),
    ((toInt64(dice(town, 19) * 1200000) - 600000) / 10000, (toInt64(dice(town, 20) * 3600000) - 1800000) / 10000)
  ), 'Tuple(ip String, country String, city String, point Tuple(lat Float64, lon Float64))') AS place,
  CAST((
    concat('https://shop.example.com/', departments[1 + shown % 10], '/item-', toString(shown)),
    concat('Item ', toString(shown), ' | ', departments[1 + shown % 10], ' | Example Shop'),
    if(dice(n, 21) < 0.35, NULL, concat('https://shop.example.com/', departments[1 + skewed(n, 22, 10)])),
    (['search', 'newsletter', 'social', 'partner'][1 + promotion % 4], ['cpc', 'email', 'organic'][1 + promotion % 3],
     if(promotion < 10, NULL, concat('winter-', toString(promotion))))
  ), 'Tuple(url String, title String, referrer Nullable(String),
            campaign Tuple(source String, medium String, name Nullable(String)))') AS page,
  CAST((
    skewed(n, 23, 60), 5 + skewed(n, 24, 150), 30 + skewed(n, 25, 900), 200 + skewed(n, 26, 4000),
    20000 + skewed(n, 27, 900000), dice(n, 28) < 0.6
  ), 'Tuple(dns_ms Int32, connect_ms Int32, first_byte_ms Int32, load_ms Int32, bytes Int64, cached Bool)') AS timing,
  CAST((
    ['USD', 'EUR', 'BRL', 'JPY', 'INR', 'EUR'][1 + town % 6],
    if(dice(visit, 29) < 0.85, NULL, concat('SAVE', toString(5 * (1 + promotion % 5)))),
    arrayMap(
      item -> (concat('SKU-', toString(10000 + item)), concat('Item ', toString(item)), departments[1 + item % 10],
               (199 + skewed(item, 30, 30000)) / 100, 1 + skewed(visit + item, 31, 3), dice(item, 32) < 0.95),
      arrayMap(i -> skewed(visit, 200 + i, 20000), range(skewed(n, 33, 6))))
  ), 'Tuple(currency String, coupon Nullable(String), items Array(Tuple(
              sku String, name String, department String, price Float64, quantity Int32, in_stock Bool)))') AS cart,
  CAST(arrayMap(i -> (['ranking', 'checkout', 'banner'][1 + i], ['control', 'a', 'b'][1 + skewed(who, 300 + i, 3)]),
                range(1 + who % 3)), 'Array(Tuple(name String, variant String))') AS experiments,
  arrayMap(i -> ['mobile', 'returning', 'promo', 'gift', 'express'][1 + skewed(visit, 400 + i, 5)],
           range(skewed(visit, 34, 4))) AS tags
FROM serials
