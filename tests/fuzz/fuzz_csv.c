/* CSV files, under the options in the first line. */
#include "tests/fuzz/properties.h"

static const char *const seeds[] = {
    "\n1,2\n3,4.5\n",
    "\n\xef\xbb\xbfsep=;\r\nTitle;;\r\n\r\na;b;\r\nm;kg;\r\n1,5;1.234,5;\r\n2;3;\r\nTotal;4;\r\n",
    "labels=no,yes&columns=1:\nk,a,b,c\nx,5%,($1.50),no\ny,7 %,$ -,yes\n",
    "missing=nan&dtype=float32\n\"\",\"a\",\"b \"\"c\"\"\"\n\"1\",NA,TRUE\n,,\n\"2\",1e3,-inf\n",
    "columns=y,\"x\",2&skip=1\nrun 7\nx\ty\tz\n1\t2\t3\n",
    "column=0&header=false&decimal=comma&delimiter=none\n1,5\n2\u00a0000\n",
    "dtype=int8\n\"a\" \"b\"\n\"r\" 1 2\n\"s\" 3 4\n",
    "\n# x y\n1.0e+00 2.0e+00\n",
    "\n,0,1\n0,0.5,0.25\n1,2019,2020\n",
};

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    fuzz_seeds(seeds, TD_COUNT_OF(seeds));
    fuzz_seed_bytes("",
                    "\xff\xfe"
                    "a\0\t\0\x3d\xd8\0\xde\n\0"
                    "1\0\t\0"
                    "2\0",
                    18);
    fuzz_words("header=true& delimiter=space& decimal=point& shape= bool bfloat16 uint8 nan #N/A "
               "\r\n \"\" | Unnamed: \xe2\x88\x92 \xe2\x80\xaf \xfe\xff \x1a e-400 1'000");
}

void fuzz_one(td_ctx *cx, td_body input)
{
    const char *query = fuzz_take(&input, '\n');
    fuzz_upload(cx, &td_format_csv, TD_ONE, query, input);
}
