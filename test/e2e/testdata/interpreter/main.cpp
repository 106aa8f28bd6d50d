/* The interpreter is linked into the program, or else is a shared library, as the layers of real programs are. */
extern "C" int interpret(int argc, char **argv);

int main(int argc, char **argv)
{
	return interpret(argc, argv);
}
