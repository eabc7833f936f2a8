/* Every option, as OPTION(id, the fields of an option). Those up to HELP suit any command. */
#define DTYPES "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"

OPTION(URL, "url", "URL", .help = "the daemon (default: $TENSORD_URL, or http://127.0.0.1:8470)")
OPTION(TOKEN, "token", "TOKEN", .help = "a bearer token; $TENSORD_TOKEN keeps it out of ps")
OPTION(WORKSPACE, "workspace", "NAME", "the workspace (default: $TENSORD_WORKSPACE)", .letter = 'w')
OPTION(CA_FILE, "ca-file", "FILE",
       .help = "trust these PEM certificates (default: $TENSORD_CA_FILE)")
OPTION(RETRIES, "retries", "COUNT",
       .help = "how often to try again where that is safe (default: 3)")
OPTION(TIMEOUT, "timeout", "SECONDS",
       .help = "give up on a request or a computation after this long")
OPTION(JSON, "json", .help = "print JSON, with every element")
OPTION(QUIET, "quiet", NULL, "print no progress and no confirmations", .letter = 'q')
OPTION(VERSION, "version", .help = "print the version")
OPTION(HELP, "help", NULL, "print help", .letter = 'h')

OPTION(OUTPUT, "output", "FILE", "write this file, in the format of its extension", .letter = 'o')
OPTION(FORMAT, "format", "FORMAT", "name the format, instead of going by the file", 'f',
       .choices = "json csv npy npz safetensors raw dot onnx")
OPTION(ALL, "all", NULL, "print every element of a large tensor", .letter = 'a')
OPTION(SLICE, "slice", "SLICE", "only this part, such as 0:2,::2,-1", .is_query = true)
OPTION(PREFIX, "prefix", "PREFIX", "what the stored names start with", .is_query = true)
OPTION(DTYPE, "dtype", "DTYPE", "convert to this dtype", .is_query = true, .choices = DTYPES)
OPTION(SHAPE, "shape", "SHAPE", "the shape of raw bytes, such as 2,3", .is_query = true)
OPTION(TTL, "ttl", "SECONDS", "expire after this long", .is_query = true)
OPTION(NEW, "new", .help = "fail if the name is taken")
OPTION(IF_VERSION, "if-version", "VERSION", .help = "fail unless this version is the stored one")
OPTION(FORCE, "force", .help = "pass over names that do not exist")
OPTION(OVERWRITE, "overwrite", NULL, "replace the weights of an ONNX model", .is_query = true)

OPTION(COLUMNS, "columns", "A,B", "CSV: these columns, by name or number from 0", .is_query = true)
OPTION(COLUMN, "column", "A", "CSV: this column, as a vector", .is_query = true)
OPTION(LABELS, "labels", "A,B", "CSV: the words that stand for 0, 1, 2 and so on", .is_query = true)
OPTION(MISSING, "missing", "nan", "CSV: read empty and NA cells as NaN", .is_query = true,
       .choices = "nan")
OPTION(DELIMITER, "delimiter", "NAME", "CSV: comma, semicolon, tab, bar, space or none",
       .is_query = true, .choices = "comma semicolon tab bar space none")
OPTION(DECIMAL, "decimal", "NAME", "CSV: point or comma", .is_query = true,
       .choices = "point comma")
OPTION(HEADER, "header", "BOOL", "CSV: whether the first row holds names", .is_query = true,
       .choices = "true false")
OPTION(SKIP, "skip", "COUNT", "CSV: how many lines stand above the table", .is_query = true)

OPTION(GRAPH, "graph", "NAME", "call this stored graph, in place of a PROGRAM", .letter = 'g')
OPTION(WRT, "wrt", "NAMES", .help = "the free names to differentiate by, such as W,b or 'mlp.*'")
OPTION(OF, "of", "NAME", .help = "the value to differentiate (default: the output)")
OPTION(TANGENT, "tangent", "NAME=VALUE", .help = "a direction for this free name")
OPTION(COTANGENT, "cotangent", "NAME=VALUE", .help = "a weighting of this value")
OPTION(OUTPUTS, "outputs", "NAMES", .help = "the named values to give (default: the last)")
OPTION(BIND, "bind", "NAME=STORED", .help = "take this free name from that stored tensor")
OPTION(STORE, "store", "[PATH=]NAME", .help = "store the result: dW, 'd.*' for each, or grads/W=dW")
OPTION(SEED, "seed", "NUMBER", .help = "for random draws")
OPTION(TRAINING, "training", .help = "turn dropout on")
OPTION(PROFILE, "profile", .help = "show the plan's steps and their times")
OPTION(DETACH, "detach", NULL, "start a job, print its id, and return", .letter = 'd')

OPTION(OPTIMIZER, "optimizer", "NAME", "sgd, adam, adamw or lbfgs (default: adam)",
       .choices = "sgd adam adamw lbfgs")
OPTION(LR, "lr", "RATE", .help = "the learning rate (default: 0.001)")
OPTION(SET, "set", "KEY=VALUE", .help = "another setting of the optimizer, such as momentum=0.9")
OPTION(STEPS, "steps", "COUNT", .help = "how many steps (default: 1, or up to 1000 of lbfgs)")
OPTION(EPOCHS, "epochs", "COUNT", .help = "how many passes over the batches, in place of --steps")
OPTION(BATCH, "batch", "SIZE", .help = "rows in each batch (default: all)")
OPTION(OVER, "over", "NAMES", .help = "the free names to cut into batches")
OPTION(SHUFFLE, "shuffle", .help = "shuffle the rows in each epoch")
OPTION(STATE, "state", "PREFIX", .help = "read and store the optimizer's state under this prefix")
OPTION(UPDATE, "update", "NAME=VALUE", .help = "assign that named value to NAME after each step")
OPTION(COMMIT_EVERY, "commit-every", "STEPS", .help = "store a checkpoint this often")
OPTION(DISTRIBUTED, "distributed",
       .help = "split each batch over the ranks of a daemon under mpirun")

OPTION(WAIT, "wait", "SECONDS", .help = "keep asking for this long, as while the daemon starts")

#undef DTYPES
