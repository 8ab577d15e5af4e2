-- Three tables with random and compound keys, long text and arrays, changed one row per transaction.
-- psql's variable `rows` gives their total size.
--
-- Texts stay below PostgreSQL's TOAST threshold, so that every update carries its whole row.
CREATE FUNCTION key_of(kind text, n bigint) RETURNS uuid IMMUTABLE LANGUAGE sql RETURN md5(kind || n)::uuid;

CREATE FUNCTION prose(words int) RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(
    ('{the,invoice,was,charged,twice,and,my,parcel,never,arrived,please,refund,order,since,Tuesday,login,fails,after,
       update,thanks,café,größe,support,we,cannot,export,report,again,today,with,error,number}'::text[])[random(1, 32)]
      || CASE WHEN n % 9 = 0 THEN ' #' || random(1, 999999) ELSE '' END, ' ')
  FROM generate_series(1, words) AS n
$$;

CREATE TABLE accounts (
  id      uuid NOT NULL,
  email   text NOT NULL,
  plans   text[] NOT NULL,
  balance numeric(18, 4) NOT NULL,
  joined  date
);
CREATE TABLE tickets (
  tenant    int NOT NULL,
  serial    int NOT NULL,
  account   uuid NOT NULL,
  subject   text NOT NULL,
  watchers  int[] NOT NULL,
  closed_at timestamptz
);
CREATE TABLE messages (
  id      uuid NOT NULL,
  tenant  int NOT NULL,
  serial  int NOT NULL,
  body    text NOT NULL,
  sent_at timestamptz NOT NULL
);

INSERT INTO accounts
SELECT key_of('account', n), 'user' || n || '@example.com', ('{mail,chat,"phone line",api}'::text[])[1:random(1, 4)],
       random(0.0000, 99999.0000), '2015-01-01'::date + random(0, 4000)
FROM generate_series(1, :rows / 10) AS n;

INSERT INTO tickets
SELECT n % 100, n / 100, key_of('account', random(1, :rows / 10)), prose(random(4, 12)),
       (ARRAY[random(1, 500), random(1, 500), random(1, 500), random(1, 500)])[1:random(1, 4)],
       CASE WHEN n % 3 = 0 THEN now() - n * '1 s'::interval END
FROM generate_series(1, :rows * 3 / 10) AS n;

INSERT INTO messages
SELECT key_of('message', n), n / 2 % 100, n / 200, prose(random(20, 160)), now() - n * '0.5 s'::interval
FROM generate_series(1, :rows * 6 / 10) AS n;

ALTER TABLE accounts ADD PRIMARY KEY (id);
ALTER TABLE tickets ADD PRIMARY KEY (tenant, serial);
ALTER TABLE messages ADD PRIMARY KEY (id);

-- Of ten changes, four add a message, one deletes one, three update a ticket and two update an account.
CREATE PROCEDURE churn(size bigint, changes bigint) LANGUAGE plpgsql AS $$
DECLARE
  ticket  int;
  holder  uuid;
  highest uuid := 'ffffffff-ffff-ffff-ffff-ffffffffffff';
BEGIN
  FOR n IN 1 .. changes LOOP
    ticket := random(1, size * 3 / 10);
    CASE
      WHEN n % 10 < 4 THEN
        INSERT INTO messages VALUES (uuidv4(), ticket % 100, ticket / 100, prose(random(20, 160)), now());
      WHEN n % 10 = 4 THEN
        DELETE FROM messages WHERE id = key_of('message', n + 1);
      WHEN n % 10 < 8 THEN
        UPDATE tickets SET closed_at = now(), watchers = watchers || n % 500
        WHERE tenant = ticket % 100 AND serial = ticket / 100;
      ELSE
        holder := key_of('account', random(1, size / 10));
        UPDATE accounts SET balance = balance + 0.25 WHERE id = holder;
    END CASE;
    COMMIT;
  END LOOP;
  INSERT INTO accounts VALUES (highest, 'last@example.com', '{api}', 0, NULL);
  INSERT INTO tickets VALUES (100, 0, highest, 'last', '{1}', NULL);
  INSERT INTO messages VALUES (highest, 100, 0, 'last', now());
END $$;
