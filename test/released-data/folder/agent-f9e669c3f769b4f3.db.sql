PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE pool (pubkey text not null, version integer not null);
INSERT INTO pool VALUES('f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e',4);
CREATE TABLE jobs (
    seq integer primary key,
    id text not null unique,
    customer text not null,
    request text not null
  );
CREATE TABLE outcomes (
    seq bigint primary key,
    finished_at bigint not null,
    outcome text not null,
    runner text,
    customer text not null,
    record text not null,
    answer text
  );
CREATE TABLE open_jobs (
    seq bigint primary key,
    worker text,
    due_at bigint not null,
    record text not null,
    inputs text,
    state text,
    runner text
  );
CREATE TABLE queues (
    job bigint not null,
    queue text not null,
    customer text not null,
    turn bigint not null,
    primary key (job, queue)
  );
CREATE TABLE outbox (
    letter text not null,
    destination text not null,
    events text not null,
    priority integer not null,
    due_at bigint not null,
    expires_at bigint not null,
    job text,
    copies integer not null,
    refusal text,
    primary key (letter, destination)
  );
INSERT INTO outbox VALUES('f0f2e375a46bc5b74acbc1eed8cc7ed7c003a5ed621553eae8e83612bc5f716b','ws://127.0.0.1:44707','[{"id":"f0f2e375a46bc5b74acbc1eed8cc7ed7c003a5ed621553eae8e83612bc5f716b","pubkey":"0b8776466ec3ccea0d16de34c7d94741ae21d9595c7f676d6a3d2bfc09316c19","created_at":1798676206,"kind":1059,"tags":[["p","1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45"]],"content":"Aky8Q4bAcGBjgX3ga7vGyjxFxYnQfIoJOdiwdwfCoClcBoMqAkvPBZqbqT7NRdM4UlsQ2g1JoJfgtCWsCnnWYYJpBG0GiwjQEJ+bVFnLvgkcooV7ZU4JTUBB0w1gloqd7zUkWhUUjs+U6mgEnFgD+IrFDotCHrCtpSLfnIK8mrK+lrMYzVqjP3WOdXoZaQgLHmu4eRVVpwPYrbZQPkspi/oGsrPF5ZeUj2cFymYGzzGrxphbis/Fx6PV5cB3ZCn/fQbknfUBXqw0AHRFPy0hFazPGsjPgg/dgERaB7jpBGsywFH9t1NZB9INxpF81jyy6D62ZrrKorwD1K36YZD+Dgod6USN2o1zdE79a2YbShEBxULlUv62vJNcy+x1gHOMe84sm1VV5zHtWAKkNMm+b55YgDg/4U1utboDxrOdrQiZ+9Xjp3BKDTf9TWJl3wMeF4JoDdtWKxZUsXhAVBv0cUYcFk0NeodKJx7YtpRLgUxVNBOoT3xsAisZLNiZXt9E4qNd5+JEiBy0n4oe+Cy9TVVJGKzRPg2MiOLAOngM6uw1Met5deAX1g9hlmicxU9fo91W91/23XR3tlNlPMfYSbdJu0vLj/zY/xGnNMRNLywoZy91zEH6shz/fcaWVtaCBKTV4jLbahQTAMmpE7rSWRyCnDsr0TNxbv/cIespXZpj+wa3I525F63TwoUwm5lIIIdKsse3zOm4lkGg4PIGGA/veZKjRzKoRqRhaA9bu6kyVEoXCUOfbnBbltehQRAlRvz8/DL64B2AlugT4t0p9zyTM6q1TsST9Cxy2ug1RoxtpprZ8S5nJADjvzxsYtyhbaGD828HinV2FddZtqPhINVhjao2Um2kWY7J9qgtNTx3ZAk83KIzi3pz7BJAdzuZhuK1Az5sot6gLgNBlyjhGhMVVhQlMrO+a8ALQySCVo/46dWxFJFBRLBpZTb5jBrraDfb28dVtc1e8FbcvPdhRwuP2h+E7XDXzSQIzvfZ5gxOpLvPxdbly2rDO5TNjnkwN78kmC5POEfPLkjofzObLYaHI7Yex1vWzSAw+6D9kHMWpXxbQC+OLzkVbbtrgqYkx/ZFkqTuXdgDU6uvM2Pn9i7ooopmsJF6QXI5+/8UP968AofvZMy2EQ9gQZZnAjIyHt0nmu7UFMi9rvgf+shPwVPrKoc0bq3kID7f+BWsfCYbDeP4vVQSsAGAEZLbAxr4pXvh+dXkxol5s2EB5pxYxFGR93P8QaA4bY4HPNrcuCk6LMwuBc2aqKmDL5K6UDfmKB98","sig":"dc2effc275b781ad0044d09118a4a65c709ed7271250ce6af644f31aba9736816c3e62e4cedc5cc98b5d65cf4ca0e9eb5bbafd9c2520b89babc082b12dd964cc"}]',0,1798789289580,1798875680458,NULL,1,NULL);
INSERT INTO outbox VALUES('d8e2fe7029a3947e8a204736e1ca38937211eed95cdc3e74ba091f803fcf96c3','ws://127.0.0.1:44707','[{"id":"d8e2fe7029a3947e8a204736e1ca38937211eed95cdc3e74ba091f803fcf96c3","pubkey":"6e6ed74479803debfe782507b2640a8aad9b0b786df8c9e5cf0358779a1ffb72","created_at":1798635710,"kind":1059,"tags":[["p","f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e"]],"content":"AqIQyHYxDyRgNICaR2wDSJFLHKnw1vWm6WT13aDPaetiW7h/CpxHJvTReJhiMNsk6w2CSpqQlGEo94C2mn2a4QGUmkI6trTE/eqtDt0gwYPPm958UiiLF+wk15s1ZK3+NPGBeb8khu9nGFNkYvGgdyKeGTr6uuYCJyKqPdt2bdBhMZigYotT24XBUF6Q+6zwu3soap0uitCU/hozONn2s2ScgCi6oHWFLms+Mbhma0FZM90rvV2CcL1zfgbp7GOMXxfkARx6oKAibt0E7HDt/AwgqbZ16Lk0TW+efczeqvm3Q6dYA/va2KBDz4W75+tiUnouYO3RDxtkXjyWBAg2PWLLo63W1ImqOGSJuoXXKY2ghkwutnicKR3T1wrmOWgKkzVDrZgFtPpFx7Ghk02suJARFgbm5ForMsv4T6jex/vixvftQDszukouDMCyaVXgDFnUAK+w3Uuc4Y49x0P5YhjeC7yB+EjRlhk372HKO+EfELJLB14KkFFVyq40IHvkI91V9HfByK7AA6wJRUjTQYkA+TSBTBqO1MMhBRmmdVi90ZsF6kDsnrFIw6zRuZhzjSdV/iuQnvXeitS+tuVb3Ymly6YBk5CMT89ZrCjo/CJonpNSsqVc3niej4KhZalG3E3OWqaO8OVn/GWXBPulaJ4hF6zTDybRCujQi+m6INez4rt0q9Nuwg43WpWnh0FxF9XvrvyW8qd8+2q2z8aDfjUm5fFkSPWXhMWPQ+0ixp1dH33RzIhPE+/ec/d/4zeIoz+baIHC83286F1RKnq4B1M4gJ5r77vhTs0CD2KzpH+IGihF/rsb8Jv36gfV1BmpZc39yXeLuuXeSDZ6qLrCuuFKXyIsXvAEmmknk5bT5ALk8yr5ICS31zD14CGMK51JwLkQr3NhT+mpWSvMZYyhOX/BU+a6sMTn+dQoC1Nf8Oq7GsoIhA3f5fJkBWCoWUxm6Ji2ueXSoQYXo8Z0vFb56Ye0qslBqW58jVGhZ3kLIx75Kg94FFMnDG6IZ+5aqsfA6rqeckHYhDSvb/Mz1qYWtz4ZmT/5reQ3QUqqpTmQYJoJ8ZHzvhsH8ofm4wfUOGxZ3wESPL+Dsr/GHWEByc0R4JawdA1nhpyQPpSLZ0xjUHKvaf6bBb4SiazkLb5cW7SwqzUOuLJFmDkzTXRcn9TAncge96YIQCn6tOuUS3csOXzM0y587mIG/xO7MXsULSHYfww4xtFZM3pYkX86EOSvBHMoMQpipxKrVaJBD5EFx4x2GIshqf1nr28H1Ez1FKAVTF5N","sig":"6c49c37678a192bebadd3d7d030bb65f510bd8be4ddc09d51459b304757171bfb979ab2cf551de0dfffa839cfc6398309051e75e4734e78c3e31ffc8518a5c72"}]',0,1798789289580,1798875685463,NULL,1,NULL);
CREATE TABLE cancellations (job text not null, author text not null, seen_at bigint not null, primary key (job, author));
CREATE TABLE rates (minute bigint not null, customer text not null, count integer not null, primary key (minute, customer));
CREATE TABLE tallies (time bigint not null, what text not null, bin integer not null, count integer not null, primary key (time, what, bin));
CREATE TABLE cursors (relay text not null, kind integer not null, time bigint not null, primary key (relay, kind));
CREATE TABLE workers (id text primary key, session text not null, lease_until bigint not null);
CREATE TABLE runners (id text primary key, record text not null, seen_at bigint not null);
CREATE TABLE services (id text primary key, listing text not null, listed_at bigint not null, beat_at bigint not null);
CREATE TABLE nodes (id text primary key, profile text not null, announced_at bigint not null);
CREATE TABLE actions (node text not null, id text not null, action text not null, seen_at bigint not null, primary key (node, id));
CREATE TABLE storage_owners (id text primary key, bytes bigint not null);
CREATE TABLE disks (
    id text primary key,
    owner text not null,
    key_check text not null,
    version bigint not null,
    expires_at bigint not null
  );
CREATE TABLE blobs (
    id text primary key,
    owner text not null,
    shelf text not null,
    name text,
    label text not null,
    bytes bigint not null,
    chunks integer not null,
    expires_at bigint not null
  );
CREATE TABLE chunks (blob_id text not null, number integer not null, data bytea not null, primary key (blob_id, number));
CREATE TABLE orders (
    id text primary key,
    kind integer not null,
    expires_at bigint not null,
    parent text,
    key text unique,
    replies integer not null default 0,
    bytes bigint not null default 0,
    record text not null
  );
CREATE TABLE replies (job text not null, id text not null, place integer not null, event text not null, primary key (job, id));
CREATE TABLE payments (
    hash text primary key,
    job text not null,
    wallet text not null,
    state text not null,
    msats bigint not null,
    time bigint not null,
    runner text not null,
    asked_in text,
    result text,
    record text not null
  );
CREATE TABLE wallets (id text primary key, watcher text not null, until bigint not null);
CREATE TABLE allowances (job text primary key, account text not null, day bigint not null);
CREATE TABLE attempts (hash text primary key, purpose text unique, record text not null);
CREATE TABLE agent_values (key text primary key, json text not null, expires_at bigint not null);
INSERT INTO agent_values VALUES('born','1798788978691',9007199254740991);
INSERT INTO agent_values VALUES('cursor:63f700cc98ecbdb4990d9e3ecdceb568a4822b3411e0f0e1327066cf9e48211e','1798789278706',1801381278714);
INSERT INTO agent_values VALUES('cursor:cd40046bbc9c1d96150b6634701b55bef3cb39791c81936e9bdfdd87d14e2a8e','1798789278706',1801381278725);
INSERT INTO agent_values VALUES('cursor:5150407517339874ef4596821eab211a1d813448d6faa4c99fb844cdfe3dfcad','1798789278706',1801381278726);
INSERT INTO agent_values VALUES('cursor:397edaad6c105bd682fc060dbcf0a0603ee8ef03981b190a80f8b90fbcbf940c','1798789278706',1801381278726);
INSERT INTO agent_values VALUES('cursor:c8fcc4e0390bf6f0795dca2b0abff02248f315327985d0591f8c678fb68ecb2b','1798789278706',1801381278729);
INSERT INTO agent_values VALUES('cursor:21e0322ef2819b6c0e3fafc022542cbdfedd8eea8476b7fe44c905179ef2930c','1798789278706',1801381278739);
INSERT INTO agent_values VALUES('cursor:4ac396fccc007c70c0ccd29e9b3faf6abd8198bea6e28a5db73cad009b8f0dc2','1798789278706',1801381278751);
INSERT INTO agent_values VALUES('cursor:5e904e7cf6bc62029f197cddadc1d6eac794996b5a10c39b7db4b6592de66d04','1798789278706',1801381278752);
INSERT INTO agent_values VALUES('cursor:cbf550e3dff3ba8c34bb8103f68ce94d8c078aa99af47bca08df9bcbe656bddf','1798789278706',1801381278780);
INSERT INTO agent_values VALUES('cursor:f7159fbfc6c1a2fb8a39ce05d8f524cb0cb864a15cde648c16c97570c9ecc93f','1798789278706',1801381278781);
INSERT INTO agent_values VALUES('spent','5000',1798875678858);
INSERT INTO agent_values VALUES('result:31036a20e79bfcaecdbebafc01a52a7412787e4e211d09982f8a9b3d6fb9dd65','"0d3d91e98c75d3be8651295887ebfa500c06cc0ba3d3b366eb443b7471a945aa"',1801381278912);
INSERT INTO agent_values VALUES('version:{"kinds":[3],"authors":["f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e"]}','{"id":"0e0f96038c45eda38c3a75cf153883c77ed1a076f1bd884c7c2d457f588c7f6c","pubkey":"f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e","created_at":1798789278,"kind":3,"tags":[["p","1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45"]],"content":"","sig":"b5f3cee5062eb26fab758cd9a3a8a8e7f0bbfeb893f3ed6443d7f671ccdf29f4332c507f9f515f18885d445171ad6e336a8ead5aadc282cfbc4831e0c9c61f02"}',9007199254740991);
INSERT INTO agent_values VALUES('greeting','{"text":"héllo"}',9007199254740991);
INSERT INTO agent_values VALUES('turns:dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','1',1798789579000);
INSERT INTO agent_values VALUES('model:true','1',1798875679003);
INSERT INTO agent_values VALUES('exchange:c453b3ec58c9dfc71a6ae9728bb84d017ca5678a7b7815395971b86ffdb91a76','"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45"',1801381279039);
INSERT INTO agent_values VALUES('spoke:dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','1798789290465',1801381290465);
CREATE TABLE agent_signals (
    key text primary key, room text, json text, sent_at bigint not null, expires_at bigint, tries integer not null);
INSERT INTO agent_signals VALUES('024b13e5bccd28f812dc23038496b8257668a24edeb6ee19008c9ea2eebe1c40',NULL,NULL,1798789279,1801467679000,1);
INSERT INTO agent_signals VALUES('e2810fa3ab5669ba73047e21f372df624435038816a1e0449c2c37632a96c3e6','dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','{"senderAddress":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","messagePreview":"A waiting question","postCid":"ceda2437da302f80ff40a27c74ecbc421b9d9770ffa408cd3c0bba799bd48f29","event":{"id":"ceda2437da302f80ff40a27c74ecbc421b9d9770ffa408cd3c0bba799bd48f29","pubkey":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","created_at":1798789280,"kind":14,"tags":[["p","f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e"]],"content":"A waiting question"},"room":"dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","signalType":"directive","senderId":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","reactive":true,"fromScan":false}',1798789280,1801467680000,0);
CREATE TABLE agent_history (
    id integer primary key, room text not null, json text not null, at bigint not null, key text unique);
INSERT INTO agent_history VALUES(1,'dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','{"type":"chat","args":{"text":"An old question"},"sender":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45"}',1798789279001,'024b13e5bccd28f812dc23038496b8257668a24edeb6ee19008c9ea2eebe1c40');
INSERT INTO agent_history VALUES(2,'dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','{"type":"chat","args":{"text":"An old answer"}}',1798789279033,NULL);
INSERT INTO agent_history VALUES(3,'dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45','{"type":"chat","args":{"text":"An unsent message"}}',1798789290464,NULL);
CREATE TABLE agent_log (
    id text primary key, type text not null, status text not null, at bigint not null, json text not null);
INSERT INTO agent_log VALUES('c61656f615d9','"paid_0d3d91e98c75d3be"','done',1798789278791,'{"id":"c61656f615d9","type":"paid_0d3d91e98c75d3be","args":{"text":"for the agent"},"cause":{"trusted":true},"at":1798789278791,"status":"done","msats":5000,"result":"released: for the agent"}');
INSERT INTO agent_log VALUES('4d8e2c7aea6d','"wipe"','waiting',1798789278918,'{"id":"4d8e2c7aea6d","type":"wipe","args":{"disk":"all"},"cause":{"trusted":true},"at":1798789278918,"status":"waiting","reason":"wipe waits for the owner''s approval."}');
INSERT INTO agent_log VALUES('1e8b32594ef6','"follow_agent"','done',1798789278948,'{"id":"1e8b32594ef6","type":"follow_agent","args":{"address":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45"},"cause":{"trusted":true},"at":1798789278948,"status":"done","result":{"txHash":"0e0f96038c45eda38c3a75cf153883c77ed1a076f1bd884c7c2d457f588c7f6c"}}');
INSERT INTO agent_log VALUES('8f06d588d08e','"chat"','done',1798789279007,'{"id":"8f06d588d08e","type":"chat","args":{"text":"An old answer"},"cause":{"trusted":true,"requester":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","room":"dm:1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","id":"c453b3ec58c9dfc71a6ae9728bb84d017ca5678a7b7815395971b86ffdb91a76"},"at":1798789279007,"status":"done"}');
INSERT INTO agent_log VALUES('f283f2d7d35a','"send_dm"','done',1798789280448,'{"id":"f283f2d7d35a","type":"send_dm","args":{"to":"1935a80ea010fa3ae7ad6169bfc965ec57ea9895433bafc937cc02adf5120d45","content":"An unsent message"},"cause":{"trusted":true,"doubt":"Its cause is not known. For the program''s own work, use runtime.policy.because({ trusted: true }, work)."},"at":1798789280448,"status":"done","result":{"txHash":"92c4555714890ba7f92bb96d08e0b1bc6b3c3c49536a61c6d8cf0d3c0e340987"}}');
CREATE INDEX outcomes_search on outcomes (seq, outcome, runner, customer);
CREATE INDEX open_jobs_due on open_jobs (due_at);
CREATE INDEX open_jobs_worker on open_jobs (worker) where worker is not null;
CREATE INDEX queues_order on queues (queue, turn, job);
CREATE INDEX queues_customer on queues (queue, customer, turn);
CREATE INDEX outbox_due on outbox (destination, priority, due_at) where refusal is null;
CREATE INDEX outbox_refused on outbox (letter) where refusal is not null;
CREATE INDEX disks_expiry on disks (expires_at);
CREATE INDEX disks_owner on disks (owner, expires_at);
CREATE UNIQUE INDEX blobs_name on blobs (shelf, name);
CREATE INDEX blobs_expiry on blobs (expires_at);
CREATE INDEX blobs_owner on blobs (owner, expires_at);
CREATE INDEX orders_expiry on orders (expires_at);
CREATE INDEX orders_parent on orders (parent) where parent is not null;
CREATE INDEX payments_job on payments (job);
CREATE INDEX payments_state on payments (state, wallet, time);
CREATE INDEX payments_time on payments (time, hash);
CREATE INDEX payments_asked_in on payments (asked_in) where asked_in is not null;
CREATE INDEX payments_result on payments (result) where result is not null;
CREATE INDEX allowances_account on allowances (day, account);
CREATE INDEX agent_signals_waiting on agent_signals (room, sent_at) where room is not null;
CREATE INDEX agent_history_by_room on agent_history (room, id);
COMMIT;
