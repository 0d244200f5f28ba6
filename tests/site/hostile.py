"""Text that would run, include a file or break a table if it were taken for markup."""

MODEL = '=HYPERLINK("x") <img src=x onerror=pwned=1> $\\frac$ | {{ config }}'
HOSTILE = "\n".join(
    [
        "</pre><script>pwned=1</script><img src=x onerror=pwned=1>",
        "[click](javascript:pwned=1){: onclick=pwned=1 }",
        '--8<-- "mkdocs.yml"',
        "---",
        "{{ config }} | {% raw %}",
    ]
)
CJK = "汉字 한국어"
