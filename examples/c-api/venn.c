// Prints the report of a pipeline on a model. Usage: venn MODEL [PIPELINE]

#include <rlx-c/Rlx.h>
#include <stdio.h>

int main(int argc, char **argv) {
  if (argc < 2)
    return 1;
  RlxResult *result =
      rlxRunOnPath(argv[1], argc > 2 ? argv[2] : "venn-report{device=h100}", 0);

  const RlxOutput *output;
  for (size_t i = 0; (output = rlxResultGetOutput(result, i)); ++i)
    fwrite(output->data, 1, output->size, stdout);

  const RlxDiagnostic *said;
  for (size_t i = 0; (said = rlxResultGetDiagnostic(result, i)); ++i)
    fprintf(stderr, "%s:%u:%u: %s: %s\n", said->file, said->line, said->column,
            said->severity, said->message);

  int status = rlxResultSucceeded(result) ? 0 : 1;
  rlxResultDestroy(result);
  return status;
}
